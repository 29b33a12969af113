#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace gannet::test {

struct HttpRequest {
  std::string target;
  std::map<std::string, std::string> headers;

  std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }
};

struct HttpReply {
  int status = 200;
  std::string body;
  std::string header;                     // One more, such as "Location: URL".
  size_t drop_after = std::string::npos;  // Close the connection after this much of the body.
};

// A free port of the loopback address, held but not listened on: it refuses connections.
class Port {
 public:
  Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port();

  std::string url(std::string_view host = "127.0.0.1") const;

 protected:
  struct Sockets;
  std::unique_ptr<Sockets> sockets_;
};

// Answers one request a connection.
class MockServer : public Port {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  explicit MockServer(Handler handler);
  ~MockServer();

  std::vector<HttpRequest> requests() const;

 private:
  void answer();

  Handler handler_;
  mutable std::mutex mutex_;
  std::vector<HttpRequest> requests_;
  std::atomic<bool> is_ending_ = false;
  std::thread thread_;
};

}  // namespace gannet::test
