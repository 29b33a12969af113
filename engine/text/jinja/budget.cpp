#include "engine/text/jinja/budget.h"

#include <utility>

#include "kernels/base/error.h"

namespace gannet::jinja {
namespace {

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget(size_t bytes) : left_(bytes), outer_(std::exchange(current, this)) {}

Budget::~Budget() { current = outer_; }

void Budget::spend(size_t count, size_t price) {
  if (current == nullptr) return;
  size_t cost = 0;
  if (__builtin_mul_overflow(count, price, &cost) || cost > current->left_) {
    fail("it takes too much time or memory");
  }
  current->left_ -= cost;
}

}  // namespace gannet::jinja
