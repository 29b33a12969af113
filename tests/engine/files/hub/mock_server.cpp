#include "tests/engine/files/hub/mock_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sstream>

#include "kernels/base/error.h"

namespace gannet::test {

Port::Port() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (bind(socket_, generic, length) != 0 || getsockname(socket_, generic, &length) != 0) {
    fail("cannot bind a port of the loopback address");
  }
  number_ = ntohs(address.sin_port);
}

Port::~Port() { close(socket_); }

std::string Port::url(std::string_view host) const {
  return fmt::format("http://{}:{}", host, number_);
}

MockServer::MockServer(Handler handler) : handler_(std::move(handler)) {
  listen(socket_, 8);
  thread_ = std::thread([this] {
    for (int connection; (connection = accept(socket_, nullptr, nullptr)) >= 0; close(connection)) {
      answer(connection);
    }
  });
}

MockServer::~MockServer() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
}

std::vector<HttpRequest> MockServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void MockServer::answer(int connection) {
  std::string head;
  for (char letter; !head.ends_with("\r\n\r\n"); head += letter) {
    if (read(connection, &letter, 1) != 1) return;
  }
  std::erase(head, '\r');
  std::istringstream lines(head);
  HttpRequest request;
  std::string method, version;
  lines >> method >> request.target >> version;
  for (std::string name, value; lines >> name && std::getline(lines >> std::ws, value);) {
    request.headers[name.substr(0, name.size() - 1)] = value;
  }
  {
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
  }
  const HttpReply reply = handler_(request);
  const std::string bytes =
      fmt::format("HTTP/1.1 {} Mock\r\nConnection: close\r\nContent-Length: {}\r\n{}{}\r\n{}",
                  reply.status, reply.body.size(), reply.header, reply.header.empty() ? "" : "\r\n",
                  reply.body.substr(0, reply.drop_after));
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

}  // namespace gannet::test
