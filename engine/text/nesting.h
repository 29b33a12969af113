#pragma once

#include "kernels/base/error.h"

namespace gannet {

// Counts one level of recursion for as long as it lives, so that no input can overflow the stack.
class Nesting {
 public:
  Nesting(int& depth, int limit) : depth_(depth) {
    if (depth >= limit) fail("it nests or recurses too deeply");
    ++depth;
  }
  ~Nesting() { --depth_; }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;

 private:
  int& depth_;
};

}  // namespace gannet
