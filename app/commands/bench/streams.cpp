#include "app/commands/bench/streams.h"

#include <algorithm>

#include "engine/generation/scheduling/scheduler.h"

namespace gannet::app {

double time_streams(const LanguageModel& model, int count, int depth, int tokens,
                    const std::function<Token()>& any_token, const std::function<void()>& on_read) {
  Scheduler scheduler(model, {.sequences = count, .is_interactive = false, .kept_bytes = 0});
  std::exception_ptr error;
  std::vector<Task> tasks;
  for (int i = 0; i < count; ++i) {
    Prompt prompt{std::vector<Token>(depth)};
    std::ranges::generate(prompt.tokens, any_token);
    // The first token comes from the prompt's logits.
    const ReplySettings settings{.max_tokens = tokens + 1, .ignore_end = true};
    tasks.push_back({std::make_shared<Generation>(model, settings, ReplyEvents(), ReplyStart()),
                     [&](const std::exception_ptr& cause) { error = cause ? cause : error; }});
    tasks.back().generation->begin(prompt);
  }
  scheduler.add(std::move(tasks));
  scheduler.close();
  while (scheduler.stats().waiting + scheduler.stats().reading > 0) scheduler.step();
  const bool began_together = scheduler.stats().steps == 0;
  on_read();
  const Stopwatch generating;
  scheduler.run();
  const double seconds = generating.seconds();
  if (error) std::rethrow_exception(error);
  if (!began_together || scheduler.stats().requeued > 0)
    fail("-np: there is no room for {} such sequences at once", count);
  return seconds;
}

}  // namespace gannet::app
