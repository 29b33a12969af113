#include "kernels/cpu/thread_pool.h"

#include <gmock/gmock.h>

#include <chrono>
#include <ctime>

namespace gannet::cpu {
namespace {

using namespace std::chrono_literals;

// Whether `ready` comes true within a time that only a fault would take.
template <typename Condition>
bool eventually(Condition ready) {
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int job = 0; job < 300; ++job) {
      std::vector<int> runs(job % 23);
      pool.for_each(int(runs.size()), nullptr,
                    [&](int task, int thread) { runs[task] += thread < threads ? 1 : 100; });
      ASSERT_EQ(runs, std::vector(runs.size(), 1)) << threads << " threads";
    }
  }
}

TEST(ThreadPool, OthersTakeOverFromAStalledThread) {
  ThreadPool pool(3);
  std::atomic<int> done = 0;
  bool overtaken = false;
  pool.for_each(30, nullptr, [&](int task, int /*thread*/) {
    // The stalled thread holds four of its ten, or fewer if the others were quicker.
    if (task == 0) overtaken = eventually([&] { return done >= 26; });
    ++done;
  });
  EXPECT_TRUE(overtaken);
}

TEST(ThreadPool, CancelSkipsTheTasksNotBegun) {
  ThreadPool pool(3);
  std::atomic<bool> cancel = false;
  std::atomic<int> begun = 0;
  pool.for_each(100, &cancel, [&](int, int) {
    cancel = true;
    ++begun;
  });
  EXPECT_THAT(begun.load(), testing::AllOf(testing::Ge(1), testing::Le(3)));
}

TEST(ThreadPool, SleepsWhenIdleAndWakesForWork) {
  ThreadPool pool(3);
  EXPECT_TRUE(eventually([] {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(100ms);
    return std::clock() - before < CLOCKS_PER_SEC / 2000;
  }));
  std::atomic<int> present = 0;
  pool.for_each(3, nullptr, [&](int, int) {
    ++present;
    EXPECT_TRUE(eventually([&] { return present == 3; }));
  });
}

}  // namespace
}  // namespace gannet::cpu
