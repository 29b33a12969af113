#pragma once

#include <cstddef>

namespace gannet::jinja {

// Bounds the time and memory that a template can take, as it comes from an untrusted file. All the
// work on a thread is charged to its newest Budget, in bytes that are allocated or read.
class Budget {
 public:
  static constexpr size_t kStep = 8;  // The price of a step that touches no text.

  explicit Budget(size_t bytes);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // Call it before the work. Throws if too little is left; free if the thread has no Budget.
  static void spend(size_t count, size_t price = 1);

 private:
  size_t left_;
  Budget* outer_;
};

}  // namespace gannet::jinja
