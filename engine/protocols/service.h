#pragma once

#include <chrono>
#include <memory>

#include "engine/generation/scheduling/scheduler.h"
#include "engine/protocols/protocol.h"

namespace gannet::protocols {

// A query that has been handed to the scheduler. To destroy it cancels what is left of that. The
// scheduler never waits for its owner.
class Pending {
 public:
  Pending();
  Pending(const Pending&) = delete;
  ~Pending();

  int prompt_tokens() const { return prompt_tokens_; }
  // Waits up to `patience` for something to happen. A query that does not stream has only ends.
  // Throws what went wrong with any reply.
  std::vector<Event> take(std::chrono::milliseconds patience);
  bool is_done() const { return ended_ == replies_.size(); }
  std::span<const Reply> replies() const { return replies_; }  // Once it is done.

 private:
  friend class Service;
  struct Inbox;

  Task make_task(const LanguageModel& model, const ReplySettings& settings, const ReplyStart& start,
                 bool streams);

  std::shared_ptr<Inbox> inbox_;
  std::shared_ptr<std::atomic<bool>> cancel_;
  std::vector<Reply> replies_;
  size_t ended_ = 0;
  int prompt_tokens_ = 0;
};

struct Templates {
  const ChatTemplate* plain = nullptr;  // Both are null if the model has none.
  const ChatTemplate* with_tools = nullptr;
  std::optional<std::string> system;  // For messages that have no system prompt.
};

// Answers queries from any number of threads, while one more runs its scheduler.
class Service {
 public:
  Service(Context context, Templates templates, const SchedulerOptions& options);

  const Context& context() const { return context_; }
  Scheduler& scheduler() { return scheduler_; }

  // Renders, encodes and compiles on the caller's thread. Throws if the query cannot be served.
  std::unique_ptr<Pending> submit(Query query);
  // For an error from reading, submitting or awaiting a query. It names no file.
  Refusal refusal_of(const std::exception_ptr& error) const;

 private:
  ReplyStart render(Query& query) const;

  const Context context_;
  const Templates templates_;
  const bool has_next_turns_;
  Scheduler scheduler_;
};

}  // namespace gannet::protocols
