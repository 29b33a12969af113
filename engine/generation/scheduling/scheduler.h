#pragma once

#include <condition_variable>
#include <exception>
#include <future>
#include <list>
#include <mutex>

#include "engine/execution/runner.h"
#include "engine/generation/generation.h"
#include "engine/generation/scheduling/prefix_cache.h"
#include "kernels/base/stopwatch.h"

namespace gannet {

struct SchedulerOptions {
  int sequences = 1;  // The most that run at once.
  // People wait for each token, and come back with more of the same chat. So prompts are read in
  // short pieces between steps, and recurrent state is kept where a reply ends.
  bool is_interactive = true;
  int most_kept = 256;                     // Sequences in the prefix cache,
  size_t kept_bytes = size_t{8192} << 20;  // and about what they alone may hold.
};

struct Task {
  std::shared_ptr<Generation> generation;  // It has begun.
  // Called on the scheduler's thread once the generation has stopped, or with what went wrong.
  std::function<void(std::exception_ptr)> on_end;
  // If set, the task runs in this sequence, alone, and marks become its snapshots.
  Sequence* home = nullptr;
};

struct SchedulerStats {
  int waiting = 0;
  int reading = 0;
  int running = 0;  // Those that are reading too.
  int64_t evaluated_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t generated_tokens = 0;  // These three count tasks that have ended.
  int64_t steps = 0;             // That generated.
  int64_t requeued = 0;
  size_t state_bytes = 0;  // In use in the pool.
};

// Runs generations side by side. A step either reads a piece of one prompt, or gives every running
// generation its next token. One that runs alone speculates.
//
// Any thread may call add(), close() and stats(). One calls step() or run(), and only it calls
// devices.
class Scheduler {
 public:
  // The limits of the session's pool bound all the sequences together.
  Scheduler(const LanguageModel& model, const SchedulerOptions& options);

  void add(std::vector<Task> tasks);
  void close();  // run() then returns once all tasks have ended.
  SchedulerStats stats() const;

  bool step();  // Returns false if there was nothing to do.
  // If it throws, as when a device is lost, every task has ended with that error, as later ones
  // will.
  void run();

 private:
  struct Job : Task {
    // Choosing: another thread has the generation, and the job is left alone.
    enum class Phase { Reading, Writing, Choosing, Over };

    Job(Task task, StatePool& pool) : Task(std::move(task)), own(pool) {}
    Sequence& sequence() { return home != nullptr ? *home : own; }

    Sequence own;
    Phase phase = Phase::Reading;
    std::vector<int> marks;  // Those still ahead, the nearest last.
    int first_unread = -1;   // Where reading last began, or -1 before it has.
    Stopwatch writing;
    Generation::Next next = Generation::Next::Step;
    std::exception_ptr error;
    bool has_chosen = false;  // Under the mutex.
    std::future<void> choice;
  };
  using Jobs = std::vector<Job*>;

  // scheduler.cpp: who runs, and in what memory.
  void take_news();
  void admit();
  void begin_reading(Job& job);
  void keep(Job& job);
  bool make_room(const Room& more);
  Jobs make_room_for_writers();
  void retire();
  void end(Job& job);
  void publish();
  Jobs jobs_in(Job::Phase phase);
  void attempt(std::span<Job* const> jobs, const std::function<void()>& work);

  // steps.cpp: the steps themselves.
  bool read();
  int piece_size(Job& job) const;
  bool read_piece(Job& job, int count);
  bool write();
  std::vector<Jobs> share_out(const Jobs& writers) const;
  void write_alone(Job& job);
  void write_together(const Jobs& jobs);
  void choose(Job& job, int row);
  void await_choices(std::span<Job* const> jobs);
  void go_on(Job& job);
  double patience() const;

  const SchedulerOptions options_;
  Runner& runner_;
  Speculation* const speculation_;  // Null if there will be no drafts.
  PrefixCache cache_;

  mutable std::mutex mutex_;  // For the five below.
  std::condition_variable wake_;
  std::vector<Task> arrivals_;
  SchedulerStats published_;
  bool has_news_ = false;
  bool is_closed_ = false;
  std::exception_ptr failure_;

  std::list<Job> waiting_, running_;  // The oldest first.
  const Job* speculating_ = nullptr;  // The drafters have been told of each of its tokens.
  SchedulerStats stats_;
  std::exception_ptr lost_device_;
  Stopwatch since_writing_;
  double writing_seconds_ = 0;  // Of the last round of steps.
  double reading_rate_ = 0;     // In tokens a second.
};

// Runs one generation in the model's own session, on this thread, until it stops. Only as much of
// the prompt is evaluated as the session does not hold.
StopReason generate(const LanguageModel& model, Generation& generation, const Prompt& prompt);

// Continues raw text, with no template.
Reply complete(const LanguageModel& model, std::string_view text, const ReplySettings& settings,
               const ReplyEvents& events);

}  // namespace gannet
