#include "kernels/base/parallel.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace gannet {

void run_in_parallel(int count, int threads, const std::function<void(int)>& task) {
  std::atomic<int> next = 0;
  const auto work = [&] {
    for (int i = next++; i < count; i = next++) task(i);
  };
  threads = std::min({threads, count, int(std::thread::hardware_concurrency())});
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace gannet
