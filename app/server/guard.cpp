#include "app/server/guard.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <cctype>

namespace gannet::app {
namespace {

std::string_view header(const HttpRequest& head, const char* name) {
  const auto found = head.headers.find(name);
  return found == head.headers.end() ? std::string_view() : found->second;
}

bool starts_with_any_case(std::string_view text, std::string_view small_letters) {
  return std::ranges::equal(text.substr(0, small_letters.size()), small_letters, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

std::string_view without_port(std::string_view host) {
  const size_t colon = host.find_last_not_of("0123456789");
  return colon != host.npos && host[colon] == ':' ? host.substr(0, colon) : host;
}

bool has_key(const HttpRequest& head, const std::string& key) {
  constexpr std::string_view bearer = "bearer ";
  const std::string_view authorization = header(head, "authorization");
  const auto is_it = [&](std::string_view given) {
    return given.size() == key.size() && CRYPTO_memcmp(given.data(), key.data(), key.size()) == 0;
  };
  return is_it(header(head, "x-api-key")) || (starts_with_any_case(authorization, bearer) &&
                                              is_it(authorization.substr(bearer.size())));
}

}  // namespace

std::optional<protocols::Refusal> Guard::check(const HttpRequest& head) const {
  using protocols::Refusal;
  // A web page can point its own name at this machine, but cannot hide that name.
  if (is_on_loopback && !is_loopback(without_port(header(head, "host")))) {
    return Refusal{403, "the Host header should be localhost or a loopback address"};
  }
  if (head.headers.contains("origin") && cors_headers(head).empty()) {
    return Refusal{403, "web pages may call this server only from the origins in --cors-origins"};
  }
  const bool is_open = keys.empty() || head.method == "OPTIONS" || head.path == "/health" ||
                       head.path == "/v1/health";
  if (!is_open &&
      std::ranges::none_of(keys, [&](const std::string& key) { return has_key(head, key); })) {
    return Refusal{401, "the API key is missing or wrong"};
  }
  // A page can post a form with no leave from the server, but not JSON.
  const std::string_view type = header(head, "content-type");
  if (head.method == "POST" &&
      !starts_with_any_case(std::string(type) + ";", "application/json;")) {
    return Refusal{415, "the Content-Type header should be application/json"};
  }
  return std::nullopt;
}

HttpHeaders Guard::cors_headers(const HttpRequest& head) const {
  const std::string origin(header(head, "origin"));
  const auto allows = [&](const std::string& listed) { return listed == origin || listed == "*"; };
  if (origin.empty() || std::ranges::none_of(origins, allows)) return {};
  HttpHeaders headers = {{"Access-Control-Allow-Origin", origin}, {"Vary", "Origin"}};
  if (head.method == "OPTIONS") {
    headers["Access-Control-Allow-Methods"] = "GET, POST";
    headers["Access-Control-Allow-Headers"] = header(head, "access-control-request-headers");
  }
  return headers;
}

}  // namespace gannet::app
