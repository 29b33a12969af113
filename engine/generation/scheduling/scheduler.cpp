#include "engine/generation/scheduling/scheduler.h"

#include <algorithm>

namespace gannet {
namespace {

constexpr int compared_waiters = 16;  // So many waiting prompts are asked where they diverge.

}  // namespace

Scheduler::Scheduler(const LanguageModel& model, const SchedulerOptions& options)
    : options_(options),
      runner_(model.session.runner()),
      speculation_(runner_.exact_rows() > 1 ? model.speculation : nullptr),
      cache_(runner_.pool()) {}

void Scheduler::add(std::vector<Task> tasks) {
  std::unique_lock lock(mutex_);
  if (const std::exception_ptr failure = failure_) {
    lock.unlock();
    for (const Task& task : tasks) task.on_end(failure);
    return;
  }
  std::ranges::move(tasks, std::back_inserter(arrivals_));
  has_news_ = true;
  wake_.notify_one();
}

void Scheduler::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = has_news_ = true;
  wake_.notify_one();
}

SchedulerStats Scheduler::stats() const {
  const std::scoped_lock lock(mutex_);
  SchedulerStats stats = published_;
  stats.waiting += int(arrivals_.size());
  return stats;
}

void Scheduler::run() try {
  while (true) {
    if (step()) continue;
    std::unique_lock lock(mutex_);
    if (is_closed_ && arrivals_.empty() && waiting_.empty() && running_.empty()) return;
    wake_.wait(lock, [&] { return has_news_; });
  }
} catch (...) {
  std::vector<Task> tasks;
  {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    tasks = std::exchange(arrivals_, {});
  }
  running_.splice(running_.end(), waiting_);
  for (Job& job : running_) {
    if (job.choice.valid()) job.choice.wait();
    runner_.release(job.own);
    tasks.push_back(job);
  }
  running_.clear();
  for (const Task& task : tasks) task.on_end(std::current_exception());
  throw;
}

bool Scheduler::step() {
  take_news();
  retire();
  admit();
  bool has_worked = read();
  const bool reads_on =
      has_worked && (!options_.is_interactive || since_writing_.seconds() < patience());
  if (!reads_on) has_worked |= write();
  if (lost_device_) std::rethrow_exception(lost_device_);
  has_worked |= !jobs_in(Job::Phase::Over).empty();
  retire();
  publish();
  return has_worked;
}

void Scheduler::take_news() {
  Jobs chosen = jobs_in(Job::Phase::Choosing);
  {
    const std::scoped_lock lock(mutex_);
    has_news_ = false;
    for (Task& task : arrivals_) waiting_.emplace_back(std::move(task), runner_.pool());
    published_.waiting += int(arrivals_.size());
    arrivals_.clear();
    std::erase_if(chosen, [](const Job* job) { return !job->has_chosen; });
  }
  for (Job* job : chosen) {
    job->choice.get();
    go_on(*job);
  }
}

void Scheduler::publish() {
  stats_.waiting = int(waiting_.size());
  stats_.reading = int(jobs_in(Job::Phase::Reading).size());
  stats_.running = int(running_.size());
  stats_.state_bytes = runner_.pool().bytes_of(runner_.pool().in_use());
  const std::scoped_lock lock(mutex_);
  published_ = stats_;
}

Scheduler::Jobs Scheduler::jobs_in(Job::Phase phase) {
  Jobs jobs;
  for (Job& job : running_) {
    if (job.phase == phase) jobs.push_back(&job);
  }
  return jobs;
}

// What `work` throws ends those jobs, and no others.
void Scheduler::attempt(std::span<Job* const> jobs, const std::function<void()>& work) {
  try {
    try {
      work();
    } catch (const DeviceLost&) {
      lost_device_ = std::current_exception();
      throw;
    }
  } catch (...) {
    for (Job* job : jobs) {
      if (job->choice.valid()) job->choice.get();
      job->error = std::current_exception();
      job->phase = Job::Phase::Over;
    }
  }
}

// One prompt is read at a time, so those that share a prefix wait for the first to compute it.
void Scheduler::admit() {
  if (waiting_.empty() || std::ssize(running_) >= std::min(options_.sequences, runner_.batch()) ||
      !jobs_in(Job::Phase::Reading).empty()) {
    return;
  }
  running_.splice(running_.end(), waiting_, waiting_.begin());
  begin_reading(running_.back());
}

void Scheduler::begin_reading(Job& job) {
  const Generation& generation = *job.generation;
  // The last token is always evaluated, for its logits.
  const std::span<const Token> text = generation.text().first(generation.text().size() - 1);
  job.marks = generation.marks();
  if (job.home != nullptr) {
    job.home->rewind(shared_length(text, job.home->tokens()));
  } else {
    std::vector<const Sequence*> running;
    for (const Job& other : running_) {
      if (other.phase != Job::Phase::Over) running.push_back(&other.own);
    }
    auto [sequence, shared] =
        cache_.find(text.first(generation.watches_prompt() ? 0 : text.size()), running);
    runner_.release(job.own);
    job.own = std::move(sequence);
    // Where prompts have parted once, more are likely to.
    int compared = 0;
    for (const Job& other : waiting_) {
      if (compared++ == compared_waiters) break;
      shared = std::max(shared, shared_length(text, other.generation->text()));
    }
    const auto is_near = [&, at = shared](int length) {
      return length <= at && at < length + PrefixCache::least_worth_sharing;
    };
    if (!is_near(job.own.length()) && std::ranges::none_of(job.marks, is_near))
      job.marks.push_back(shared);
  }
  const int length = job.sequence().length();
  for (int& mark : job.marks) mark = std::min(mark, int(text.size()));
  std::erase_if(job.marks, [&](int mark) { return mark <= length || !runner_.info().recurrent; });
  std::ranges::sort(job.marks, std::greater());
  job.marks.erase(std::unique(job.marks.begin(), job.marks.end()), job.marks.end());
  if (job.first_unread < 0) job.generation->reply().cached_tokens = length;
  job.first_unread = length;
  job.phase = Job::Phase::Reading;
}

// So that a later prompt can start from where the job is.
void Scheduler::keep(Job& job) {
  if (job.home != nullptr) return runner_.snapshot(*job.home);
  if (options_.kept_bytes == 0 || job.generation->watches_prompt()) return;
  runner_.mark_head(job.own);
  cache_.keep(job.own);
  Room held;
  for (const Job& other : running_) {
    if (other.phase != Job::Phase::Over) held += other.own.held();
  }
  const StatePool& pool = runner_.pool();
  const auto is_too_large = [&] {
    return pool.bytes_of(pool.in_use()) > pool.bytes_of(held) + options_.kept_bytes;
  };
  while (cache_.size() > options_.most_kept || (cache_.size() > 1 && is_too_large()))
    cache_.evict();
}

bool Scheduler::make_room(const Room& more) {
  while (!runner_.pool().has_room(more)) {
    if (!cache_.evict()) return false;
  }
  return true;
}

// If the cache cannot give enough, the newest job goes back to wait, and later reads its text
// again.
Scheduler::Jobs Scheduler::make_room_for_writers() {
  while (true) {
    Jobs writers = jobs_in(Job::Phase::Writing);
    Room needed;
    for (Job* job : writers) needed += job->sequence().needs(1);
    if (writers.empty() || make_room(needed) || running_.size() == 1) return writers;
    const auto newest =
        std::prev(std::find_if(running_.rbegin(), running_.rend(), [](const Job& job) {
                    return job.phase == Job::Phase::Reading || job.phase == Job::Phase::Writing;
                  }).base());
    if (newest->phase == Job::Phase::Writing) {
      newest->generation->reply().generation_seconds += newest->writing.seconds();
      ++stats_.requeued;
    }
    runner_.release(newest->own);
    newest->own.clear();
    waiting_.splice(waiting_.begin(), running_, newest);
  }
}

void Scheduler::retire() {
  for (std::list<Job>* jobs : {&running_, &waiting_}) {
    for (auto job = jobs->begin(); job != jobs->end();) {
      const bool is_cancelled = job->phase != Job::Phase::Choosing &&
                                job->phase != Job::Phase::Over &&
                                job->generation->stop_if_cancelled();
      if (is_cancelled) job->phase = Job::Phase::Over;
      if (job->phase != Job::Phase::Over) {
        ++job;
        continue;
      }
      end(*job);
      const Task ended = *job;
      const std::exception_ptr error = job->error;
      job = jobs->erase(job);
      publish();  // Whoever hears of the end may ask at once.
      ended.on_end(error);
    }
  }
}

void Scheduler::end(Job& job) {
  Job* const self = &job;
  if (job.home == nullptr && !job.error && job.own.length() > 0 &&
      (options_.is_interactive || !runner_.info().recurrent)) {
    attempt({&self, 1}, [&] { keep(job); });
  }
  if (speculating_ == &job) speculating_ = nullptr;
  runner_.release(job.own);
  const Reply& reply = job.generation->reply();
  stats_.evaluated_tokens += reply.evaluated_tokens;
  stats_.cached_tokens += reply.cached_tokens;
  stats_.generated_tokens += job.generation->length();
}

StopReason generate(const LanguageModel& model, Generation& generation, const Prompt& prompt) {
  generation.begin(prompt);
  std::exception_ptr error;
  Scheduler scheduler(model, {});
  const std::shared_ptr<Generation> borrowed(&generation, [](Generation*) {});
  scheduler.add({{borrowed, [&](const std::exception_ptr& cause) { error = cause; },
                  &model.session.sequence()}});
  scheduler.close();
  scheduler.run();
  if (error) std::rethrow_exception(error);
  return generation.reply().stop;
}

Reply complete(const LanguageModel& model, std::string_view text, const ReplySettings& settings,
               const ReplyEvents& events) {
  Generation generation(model, settings, events, {});
  generate(model, generation, raw_prompt(model, text));
  return generation.finish();
}

}  // namespace gannet
