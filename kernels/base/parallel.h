#pragma once

#include <functional>

namespace gannet {

// Calls task(0) to task(count - 1) on up to `threads` short-lived threads, the caller's among them.
// If tasks throw, one of their exceptions is thrown here once all have ended.
void run_in_parallel(int count, int threads, const std::function<void(int)>& task);

}  // namespace gannet
