#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace gannet::cpu {

// Persistent threads, of which the caller is number 0.
//
// Each thread is dealt a run of consecutive tasks, so that it streams through memory, and when that
// is done takes tasks from the far ends of the others' runs. A job ends when its tasks are done,
// not when every thread has turned up, so a slow or descheduled core delays only those that it has
// taken.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return int(queues_.size()); }

  // Calls body(task, thread) for each task below `tasks`, and returns when all have. It must not
  // throw. Tasks that have not begun are skipped once `cancel` is raised.
  template <typename Body>
  void for_each(int tasks, const std::atomic<bool>* cancel, const Body& body) {
    const auto call = [](const void* body, int task, int thread) {
      (*static_cast<const Body*>(body))(task, thread);
    };
    run({call, &body, cancel}, tasks);
  }

 private:
  struct Job {
    void (*call)(const void* body, int task, int thread);
    const void* body;
    const std::atomic<bool>* cancel;

    void operator()(int task, int thread) const;
  };
  struct alignas(8) Range {
    int32_t first;
    int32_t end;

    bool empty() const { return first == end; }
  };
  // Lines of its own: some processors fetch them in pairs.
  struct alignas(128) Queue {
    std::atomic<Range> tasks{};

    Range take(bool from_front);  // A third of what is left, rounded up.
  };

  void run(const Job& job, int tasks);
  void work(int thread);
  void serve(int thread);
  void stop();

  std::vector<Queue> queues_;
  Job job_{};  // A thread may read it only while it holds a task.
  alignas(128) std::atomic<int> unfinished_ = 0;
  alignas(128) std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
};

}  // namespace gannet::cpu
