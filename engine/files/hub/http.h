#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "engine/files/hub/hub.h"
#include "kernels/base/error.h"

namespace gannet::hub {

// No server answered, or one stayed busy or failing: a later attempt may work.
class Unreachable : public Error {
 public:
  using Error::Error;
};

// A URL as a message may show it: without a user, a password, a query or a fragment.
std::string masked(std::string_view url);

// Where a body goes. Any of these may throw.
struct Sink {
  std::function<uint64_t()> size;  // A request asks only for what follows these bytes.
  std::function<void(std::string_view)> append;
  std::function<void()> clear;  // The server is sending the body from its start.
  std::function<void()> tick;   // Called at least once a second.
};

// Makes GET requests, on one connection where it can.
class Client {
 public:
  explicit Client(const Settings& settings);

  // The URL of a path on the endpoint, with every segment escaped.
  std::string url(std::string_view path) const;
  // Follows redirects, and resumes after a fault that may pass. Errors start with `subject`.
  // If `end` is not 0, it asks only for the bytes before that, though a server may send more.
  // Returns the URL of the next page, if the reply names one.
  std::string get(const std::string& url, std::string_view subject, const Sink& sink,
                  uint64_t end = 0);

 private:
  struct Outcome;

  Outcome attempt(const std::string& url, const std::string& range, const Sink& sink);
  [[noreturn]] void refuse(const Outcome& outcome, std::string_view subject) const;
  std::string next_page() const;

  const Settings& settings_;
  std::string root_;  // The endpoint, ending in a slash.
  std::string token_;
  bool answered_ = false;  // Until a server has, a failed connection is not tried again.
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace gannet::hub
