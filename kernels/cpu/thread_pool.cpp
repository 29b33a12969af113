#include "kernels/cpu/thread_pool.h"

#include <chrono>
#include <system_error>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Long enough to bridge the sampling between two tokens.
constexpr auto spin_time = std::chrono::milliseconds(2);

// Polls for a few microseconds, then lets any other thread that wants this core have it.
template <typename Condition>
bool poll(const Condition& ready) {
  for (int i = 0; i < 512; ++i) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

void ThreadPool::Job::operator()(int task, int thread) const {
  if (cancel == nullptr || !cancel->load(std::memory_order_relaxed)) call(body, task, thread);
}

// Taking waits for all that the thread has written, so short tasks must not be taken one by one.
ThreadPool::Range ThreadPool::Queue::take(bool from_front) {
  for (Range range = tasks.load(); range.first < range.end;) {
    const int32_t count = divide_up(range.end - range.first, 3);
    const int32_t cut = from_front ? range.first + count : range.end - count;
    const Range front{range.first, cut}, back{cut, range.end};
    if (tasks.compare_exchange_weak(range, from_front ? back : front))
      return from_front ? front : back;
  }
  return {};
}

ThreadPool::ThreadPool(int threads) : queues_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(const Job& job, int tasks) {
  if (tasks == 1 || size() == 1) {
    for (int task = 0; task < tasks; ++task) job(task, 0);
    return;
  }
  job_ = job;
  unfinished_.store(tasks, std::memory_order_relaxed);
  const auto start = [&](int thread) {
    return int32_t(divide_up(int64_t{tasks} * thread, size()));
  };
  for (int thread = 0; thread < size(); ++thread) {
    queues_[thread].tasks.store({start(thread), start(thread + 1)}, std::memory_order_release);
  }
  // A read that also writes: either it sees a new sleeper, or that sleeper sees its tasks.
  if (sleepers_.fetch_add(0) > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  work(0);
  while (!poll([&] { return unfinished_.load(std::memory_order_acquire) == 0; })) continue;
}

void ThreadPool::work(int thread) {
  for (int offset = 0; offset < size(); ++offset) {
    Queue& queue = queues_[(thread + offset) % size()];
    int done = 0;
    for (Range taken{}; !(taken = queue.take(offset == 0)).empty();) {
      for (int task = taken.first; task < taken.end; ++task, ++done) job_(task, thread);
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }
}

void ThreadPool::serve(int thread) {
  keep_thread_on_a_node(thread, size());
  const auto wanted = [&] { return !queues_[thread].tasks.load().empty() || stopping_; };
  while (!stopping_) {
    bool ready = poll(wanted);
    if (!ready) {
      const Clock::time_point deadline = Clock::now() + spin_time;
      while (!ready && Clock::now() < deadline) ready = poll(wanted);
    }
    if (!ready) {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      wake_.wait(lock, wanted);
      --sleepers_;
    }
    work(thread);
  }
}

}  // namespace gannet::cpu
