#include "app/server/http.h"

#include <future>
#include <list>
#include <thread>
#include <utility>
// Boost 1.74 uses <utility> without including it.
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include "kernels/base/error.h"
#include "kernels/base/stopwatch.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Phase = HttpServer::Phase;

constexpr int glance_ms = 100;          // How often a wait looks at the clock and the phase.
constexpr size_t small_body = 1 << 20;  // These are always taken.
constexpr int most_turned_away = 64;    // Connections that are only being told so.

// A socket as Beast reads and writes one, but whose waits end.
class TimedSocket {
 public:
  TimedSocket(tcp::socket socket, const std::atomic<Phase>& phase)
      : socket_(std::move(socket)), phase_(phase) {
    socket_.non_blocking(true);
    socket_.set_option(tcp::no_delay(true));
  }

  void allow(double seconds) {
    allowed_ = seconds;
    waiting_ = {};
  }

  template <typename Buffers>
  size_t read_some(const Buffers& buffers, error_code& error) {
    return retry(false, error, [&] { return socket_.read_some(buffers, error); });
  }
  template <typename Buffers>
  size_t write_some(const Buffers& buffers, error_code& error) {
    waiting_ = {};
    return retry(true, error, [&] { return socket_.write_some(buffers, error); });
  }
  // Beast asks that these exist, and never calls them.
  template <typename Buffers>
  size_t read_some(const Buffers& buffers);
  template <typename Buffers>
  size_t write_some(const Buffers& buffers);

  bool is_gone() {
    char next = 0;
    error_code error;
    socket_.receive(asio::buffer(&next, 1), tcp::socket::message_peek, error);
    return phase_ == Phase::Aborting || (error && error != asio::error::would_block);
  }

  // To close with bytes unread would reset the connection, and the client would miss the response.
  void linger() {
    error_code error;
    socket_.shutdown(tcp::socket::shutdown_send, error);
    allow(2);
    for (std::vector<char> unread(1 << 16); !error;) read_some(asio::buffer(unread), error);
  }

  bool is_idle = false;  // No request has begun, so a drain need not wait.

 private:
  template <typename Transfer>
  size_t retry(bool writes, error_code& error, Transfer transfer) {
    while (waiting_.seconds() < allowed_ && phase_ != Phase::Aborting) {
      const size_t bytes = transfer();
      is_idle &= bytes == 0;
      if (error != asio::error::would_block) return bytes;
      if (is_idle && phase_ != Phase::Serving) break;
      wait_for_socket(intptr_t(socket_.native_handle()), writes, glance_ms);
    }
    error = asio::error::timed_out;
    return 0;
  }

  tcp::socket socket_;
  const std::atomic<Phase>& phase_;
  double allowed_ = 0;
  Stopwatch waiting_;
};

// What all connections share.
struct Site {
  HttpHandler& handler;
  const HttpLimits& limits;
  const std::atomic<Phase>& phase;
  std::atomic<size_t> body_bytes = 0;
};

class Connection : public HttpConnection {
 public:
  Connection(tcp::socket socket, Site& site)
      : socket_(std::move(socket), site.phase), site_(site) {}
  Connection(const Connection&) = delete;
  ~Connection() override { site_.body_bytes -= body_bytes_; }

  void run(bool is_one_too_many) {
    do {
      HttpRequest request;
      std::optional<HttpResponse> refusal = read(request, is_one_too_many);
      socket_.allow(site_.limits.seconds);
      if (refusal) {
        keeps_alive_ = false;
        respond(*refusal);
        return socket_.linger();
      }
      site_.handler.serve(request, *this);
      if (std::exchange(is_chunked_, false)) write(http::make_chunk_last());
      site_.body_bytes -= std::exchange(body_bytes_, 0);
    } while (keeps_alive_);
  }

  void respond(const HttpResponse& response) override {
    write_head(response.status, response.headers, response.body.size());
    if (!is_head_) write(asio::buffer(response.body));
  }

  void begin_stream(const HttpHeaders& headers) override {
    is_chunked_ = version_ >= 11;
    keeps_alive_ &= is_chunked_;
    write_head(200, headers, std::nullopt);
  }

  void send(std::string_view part) override {
    if (part.empty()) return;  // An empty chunk is the last.
    const asio::const_buffer bytes(part.data(), part.size());
    is_chunked_ ? write(http::make_chunk(bytes)) : write(bytes);
  }

  void check_present() override {
    if (socket_.is_gone()) throw ClientGone();
  }

 private:
  std::optional<HttpResponse> read(HttpRequest& request, bool is_one_too_many) {
    const HttpLimits& limits = site_.limits;
    http::request_parser<http::string_body> parser;
    parser.header_limit(limits.header_bytes);
    parser.body_limit(SIZE_MAX);  // Until the path is known, for the form of the refusal.
    socket_.allow(is_one_too_many ? 1 : limits.seconds);
    socket_.is_idle = buffer_.size() == 0;
    error_code error;
    http::read_header(socket_, buffer_, parser, error);
    if (error) return refusal_of(error, request);
    read_head(parser.get(), request);
    if (is_one_too_many)
      return site_.handler.refuse(
          request, 429, fmt::format("there are {} connections already", limits.connections));
    if (std::optional<HttpResponse> response = site_.handler.screen(request)) return response;

    const uint64_t size =
        parser.chunked() ? limits.body_bytes : parser.content_length().value_or(0);
    if (size > limits.body_bytes) return refusal_of(http::error::body_limit, request);
    if (size > small_body && (site_.body_bytes += body_bytes_ = size) > limits.all_body_bytes) {
      return site_.handler.refuse(request, 429, "too many large requests are in hand");
    }
    parser.body_limit(limits.body_bytes);
    if (boost::beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      write(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")));
    }
    http::read(socket_, buffer_, parser, error);
    if (error) return refusal_of(error, request);
    request.body = std::move(parser.get().body());
    if (request.body.size() <= small_body) site_.body_bytes -= std::exchange(body_bytes_, 0);
    return std::nullopt;
  }

  void read_head(const http::request<http::string_body>& head, HttpRequest& request) {
    const auto text = [](auto view) { return std::string(view.data(), view.size()); };
    request.method = text(head.method_string());
    request.path = text(head.target().substr(0, head.target().find('?')));
    for (const auto& field : head) {
      std::string name = text(field.name_string());
      for (char& letter : name) letter = char(std::tolower(uint8_t(letter)));
      const auto [entry, is_new] = request.headers.try_emplace(name, text(field.value()));
      if (!is_new) entry->second += ", " + text(field.value());
    }
    version_ = head.version();
    keeps_alive_ = head.keep_alive();
    is_head_ = head.method() == http::verb::head;
  }

  HttpResponse refusal_of(const error_code& error, const HttpRequest& request) const {
    const HttpLimits& limits = site_.limits;
    const auto refuse = [&](int status, std::string message) {
      return site_.handler.refuse(request, status, std::move(message));
    };
    if (socket_.is_idle) throw ClientGone();
    if (error == asio::error::timed_out)
      return refuse(408, fmt::format("the request took over {} s to come", limits.seconds));
    if (error == http::error::body_limit)
      return refuse(413, fmt::format("the body is over {} MiB", limits.body_bytes >> 20));
    if (error == http::error::header_limit)
      return refuse(431, fmt::format("the headers are over {} KiB", limits.header_bytes >> 10));
    return refuse(400, "the request is not valid HTTP: " + error.message());
  }

  void write_head(int status, const HttpHeaders& headers, std::optional<size_t> body_bytes) {
    keeps_alive_ &= site_.phase == Phase::Serving;
    http::response<http::empty_body> head(http::status(status), version_);
    for (const auto& [name, value] : headers) head.set(name, value);
    if (body_bytes) head.content_length(*body_bytes);
    if (is_chunked_) head.chunked(true);
    head.keep_alive(keeps_alive_);
    http::response_serializer<http::empty_body> serializer(head);
    error_code error;
    http::write_header(socket_, serializer, error);
    if (error) throw ClientGone();
  }

  template <typename Buffers>
  void write(const Buffers& buffers) {
    error_code error;
    asio::write(socket_, buffers, error);
    if (error) throw ClientGone();
  }

  TimedSocket socket_;
  Site& site_;
  boost::beast::flat_buffer buffer_{size_t{4} * site_.limits.header_bytes};
  size_t body_bytes_ = 0;  // Its share of the site's.
  // Of the request in hand.
  unsigned version_ = 11;
  bool keeps_alive_ = false;
  bool is_head_ = false;
  bool is_chunked_ = false;
};

}  // namespace

bool is_loopback(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  error_code error;
  const asio::ip::address address = asio::ip::make_address(std::string(host), error);
  return error ? boost::beast::iequals({host.data(), host.size()}, "localhost")
               : address.is_loopback();
}

struct HttpServer::Listener {
  asio::io_context context;  // Nothing runs on it: it only makes sockets.
  tcp::acceptor acceptor{context};
};

HttpServer::HttpServer(const std::string& host, int port, const HttpLimits& limits)
    : listener_(std::make_unique<Listener>()), limits_(limits) {
  try {
    const tcp::endpoint endpoint(asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host),
                                 uint16_t(port));
    listener_->acceptor = tcp::acceptor(listener_->context, endpoint, may_reuse_addresses());
    listener_->acceptor.non_blocking(true);
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}, port {}: {}", host, port, error.code().message());
  }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
  const tcp::endpoint endpoint = listener_->acceptor.local_endpoint();
  const std::string address = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                     endpoint.port());
}

void HttpServer::run(HttpHandler& handler, const std::atomic<Phase>& phase) {
  tcp::acceptor& acceptor = listener_->acceptor;
  Site site{handler, limits_, phase};
  // What a connection throws ends it alone: its future holds that, and is never asked.
  std::list<std::future<void>> connections;
  while (phase == Phase::Serving) {
    error_code error;
    tcp::socket socket = acceptor.accept(error);
    connections.remove_if([](const std::future<void>& ended) {
      return ended.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    if (error == asio::error::would_block) {
      wait_for_socket(intptr_t(acceptor.native_handle()), false, glance_ms);
    } else if (error) {
      std::this_thread::sleep_for(std::chrono::milliseconds(glance_ms));
    }
    const int count = int(connections.size());
    if (error || count >= limits_.connections + most_turned_away) continue;
    try {
      connections.push_back(
          std::async(std::launch::async, [&site, count, socket = std::move(socket)]() mutable {
            Connection(std::move(socket), site).run(count >= site.limits.connections);
          }));
    } catch (const std::system_error&) {  // There is no thread for it, so it is closed.
    }
  }
  acceptor.close();
}

}  // namespace gannet::app
