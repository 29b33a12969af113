#pragma once

#include <ctime>

#include "app/server/guard.h"
#include "engine/protocols/service.h"

namespace gannet::app {

// What the server does at each path.
class Routes : public HttpHandler {
 public:
  explicit Routes(Guard guard) : guard_(std::move(guard)) {}

  void open(protocols::Service& service) { service_ = &service; }  // Until then, all get 503.

  std::optional<HttpResponse> screen(const HttpRequest& head) override;
  HttpResponse refuse(const HttpRequest& head, int status, std::string message) override {
    return respond_to(head, {status, std::move(message)});
  }
  void serve(HttpRequest& request, HttpConnection& connection) override;

 private:
  HttpResponse respond_to(const HttpRequest& head, const protocols::Refusal& refusal) const;
  HttpResponse with_cors(const HttpRequest& head, HttpResponse response) const;
  HttpResponse describe(const HttpRequest& request) const;
  int answer(HttpRequest& request, const protocols::Endpoint& endpoint, HttpConnection& connection);
  void stream(protocols::Pending& pending, protocols::Writer& writer, HttpConnection& connection);

  const Guard guard_;
  const std::time_t started_ = std::time(nullptr);
  std::atomic<protocols::Service*> service_ = nullptr;
};

}  // namespace gannet::app
