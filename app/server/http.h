// HTTP/1.1, on Boost.Beast, with a thread for each connection.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>

namespace gannet::app {

using HttpHeaders = std::map<std::string, std::string>;

struct HttpRequest {
  std::string method;
  std::string path;     // Without its query.
  HttpHeaders headers;  // By their names in small letters. Repeats are joined by commas.
  std::string body;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  HttpHeaders headers = {{"Content-Type", "application/json"}};
};

// A call that writes throws ClientGone if the client has left, or takes nothing for too long.
class HttpConnection {
 public:
  struct ClientGone {};

  virtual ~HttpConnection() = default;
  virtual void respond(const HttpResponse& response) = 0;
  virtual void begin_stream(const HttpHeaders& headers) = 0;  // It ends when serve() returns.
  virtual void send(std::string_view part) = 0;
  virtual void check_present() = 0;  // Throws as those do, but writes nothing.
};

// Many threads call it at once.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  // Before the body is read. A response ends the connection.
  virtual std::optional<HttpResponse> screen(const HttpRequest& head) = 0;
  virtual HttpResponse refuse(const HttpRequest& head, int status, std::string message) = 0;
  virtual void serve(HttpRequest& request, HttpConnection& connection) = 0;
};

struct HttpLimits {
  uint32_t header_bytes = 64 << 10;
  size_t body_bytes = 32 << 20;
  size_t all_body_bytes = 256 << 20;  // Of the large bodies in hand at one time.
  int connections = 512;
  int seconds = 30;  // For a whole request to come, and for a client to take anything.
};

// Whether a name or an address, with no port, can only mean this machine.
bool is_loopback(std::string_view host);

class HttpServer {
 public:
  enum class Phase {
    Serving,
    Draining,  // Requests in hand are finished, and no more are taken.
    Aborting,  // Every client counts as gone.
  };

  HttpServer(const std::string& host, int port, const HttpLimits& limits);  // Binds, or throws.
  ~HttpServer();

  std::string url() const;
  // Returns once `phase` has moved on, and every connection has ended.
  void run(HttpHandler& handler, const std::atomic<Phase>& phase);

 private:
  struct Listener;
  std::unique_ptr<Listener> listener_;
  const HttpLimits limits_;
};

}  // namespace gannet::app
