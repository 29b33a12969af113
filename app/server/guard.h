#pragma once

#include <string>
#include <vector>

#include "app/server/http.h"
#include "engine/protocols/protocol.h"

namespace gannet::app {

// Who may use the server.
struct Guard {
  std::vector<std::string> keys;
  std::vector<std::string> origins;  // Of the web pages that may call it; "*" is any.
  bool is_on_loopback = true;

  std::optional<protocols::Refusal> check(const HttpRequest& head) const;
  HttpHeaders cors_headers(const HttpRequest& head) const;  // None unless its origin is listed.
};

}  // namespace gannet::app
