#include "tests/engine/files/hub/mock_server.h"

#include <sstream>
#include <utility>
// Boost 1.74 uses <utility> without including it.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>

#include "kernels/base/error.h"

namespace gannet::test {

namespace asio = boost::asio;
using asio::ip::tcp;

struct Port::Sockets {
  asio::io_context context;
  tcp::acceptor acceptor{context, tcp::v4()};
  tcp::socket connection{context};
};

Port::Port() : sockets_(std::make_unique<Sockets>()) {
  sockets_->acceptor.bind({asio::ip::address_v4::loopback(), 0});
}

Port::~Port() = default;

std::string Port::url(std::string_view host) const {
  return fmt::format("http://{}:{}", host, sockets_->acceptor.local_endpoint().port());
}

MockServer::MockServer(Handler handler) : handler_(std::move(handler)) {
  sockets_->acceptor.listen();
  thread_ = std::thread([this] {
    for (boost::system::error_code error; !is_ending_; sockets_->connection.close(error)) {
      sockets_->acceptor.accept(sockets_->connection, error);
      answer();
    }
  });
}

// A last connection ends the wait for one.
MockServer::~MockServer() {
  is_ending_ = true;
  boost::system::error_code error;
  tcp::socket(sockets_->context).connect(sockets_->acceptor.local_endpoint(error), error);
  thread_.join();
}

std::vector<HttpRequest> MockServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void MockServer::answer() {
  tcp::socket& connection = sockets_->connection;
  boost::system::error_code error;
  std::string head;
  for (char letter; !head.ends_with("\r\n\r\n"); head += letter) {
    if (connection.read_some(asio::buffer(&letter, 1), error) != 1) return;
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
  asio::write(connection, asio::buffer(bytes), error);
}

}  // namespace gannet::test
