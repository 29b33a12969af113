#include "engine/protocols/service.h"

#include "engine/text/template_input.h"

namespace gannet::protocols {

// What the scheduler's threads leave for the owner.
struct Pending::Inbox {
  template <typename Change>
  static void tell(const std::weak_ptr<Inbox>& to, Change change) {
    const std::shared_ptr<Inbox> inbox = to.lock();
    if (!inbox) return;
    const std::scoped_lock lock(inbox->mutex);
    change(*inbox);
    inbox->wake.notify_one();
  }

  std::mutex mutex;
  std::condition_variable wake;
  std::vector<Event> events;
  std::vector<std::pair<int, std::shared_ptr<Generation>>> stopped;  // With their choices.
  std::exception_ptr error;
};

Pending::Pending()
    : inbox_(std::make_shared<Inbox>()), cancel_(std::make_shared<std::atomic<bool>>()) {}

Pending::~Pending() { *cancel_ = true; }

Task Pending::make_task(const LanguageModel& model, const ReplySettings& settings,
                        const ReplyStart& start, bool streams) {
  const int choice = int(replies_.size());
  replies_.emplace_back();
  const std::weak_ptr<Inbox> inbox = inbox_;
  const auto post = [inbox, choice](Event event) {
    event.choice = choice;
    Inbox::tell(inbox, [&](Inbox& to) { to.events.push_back(std::move(event)); });
  };
  ReplyEvents events{.cancel = cancel_.get()};
  if (streams) {
    using enum Event::Kind;
    events.on_text = [post](Channel channel, std::string_view text) {
      post({.kind = channel == Channel::Answer ? Answer : Reasoning, .text = std::string(text)});
    };
    events.on_call = [post](const ToolCall& call) { post({.kind = Call, .call = call}); };
    events.on_score = [post](const TokenScore& score) { post({.kind = Score, .score = score}); };
  }
  auto generation = std::make_shared<Generation>(model, settings, std::move(events), start);
  // The task keeps the flag alive, since the generation points to it.
  return {generation, [inbox, choice, generation, flag = cancel_](const std::exception_ptr& error) {
            Inbox::tell(inbox, [&](Inbox& to) {
              to.stopped.emplace_back(choice, generation);
              if (error) to.error = error;
            });
          }};
}

std::vector<Event> Pending::take(std::chrono::milliseconds patience) {
  std::unique_lock lock(inbox_->mutex);
  inbox_->wake.wait_for(lock, patience,
                        [&] { return !inbox_->events.empty() || !inbox_->stopped.empty(); });
  if (inbox_->error) std::rethrow_exception(inbox_->error);
  const auto stopped = std::exchange(inbox_->stopped, {});
  lock.unlock();
  // That may check a schema, which is no work for the scheduler's thread.
  for (const auto& [choice, generation] : stopped) {
    const Reply& reply = replies_[choice] = generation->finish();
    if (reply.stop == StopReason::Invalid) throw Error(reply.fault);
  }
  lock.lock();
  std::vector<Event> events = std::exchange(inbox_->events, {});
  for (const auto& [choice, generation] : stopped) {
    events.push_back({.kind = Event::Kind::End, .choice = choice, .reply = &replies_[choice]});
  }
  ended_ += stopped.size();
  return events;
}

Service::Service(Context context, Templates templates, const SchedulerOptions& options)
    : context_(std::move(context)),
      templates_(std::move(templates)),
      has_next_turns_(options.is_interactive),
      scheduler_(context_.model, options) {}

// Gives the query its one prompt, and the settings that go with its tools.
ReplyStart Service::render(Query& query) const {
  const ChatTemplate* chat_template =
      query.tools.tools.empty() ? templates_.plain : templates_.with_tools;
  if (chat_template == nullptr)
    fail("this model has no chat template, so it takes only raw prompts");
  std::vector<Message>& messages = query.messages;
  if (templates_.system && !is_system(messages.front().role))
    messages.insert(messages.begin(), {"system", *templates_.system});
  const Prompter prompter(context_.model, *chat_template, query.variables, query.tools);
  query.prompts = {prompter.prompt(messages, has_next_turns_)};
  query.settings = prompter.adapt(std::move(query.settings));
  return reply_start(prompter.render(messages), context_.model.tokenizer, query.settings);
}

std::unique_ptr<Pending> Service::submit(Query query) {
  context_.model.info.check_file();
  if (query.settings.ignore_end && !query.settings.grammar.empty())
    fail("ignore_eos would leave a grammar no way to end");
  const ReplyStart start = query.messages.empty() ? ReplyStart() : render(query);
  auto pending = std::make_unique<Pending>();
  pending->prompt_tokens_ = int(query.prompts.front().tokens.size());
  if (query.only_counts) {
    pending->replies_ = {{.prompt_tokens = pending->prompt_tokens_}};
    pending->ended_ = 1;
    return pending;
  }
  std::vector<Task> tasks;
  for (Prompt& prompt : query.prompts) {
    if (!has_next_turns_ && query.messages.empty()) prompt.marks.clear();
    ReplySettings settings = query.settings;
    for (int copy = 0; copy < query.copies; ++copy) {
      tasks.push_back(pending->make_task(context_.model, settings, start, query.streams));
      tasks.back().generation->begin(prompt);
      if (settings.sampling.seed) ++*settings.sampling.seed;  // Or the copies would all be one.
    }
  }
  scheduler_.add(std::move(tasks));
  return pending;
}

Refusal Service::refusal_of(const std::exception_ptr& error) const {
  try {
    std::rethrow_exception(error);
  } catch (const PromptTooLong& too_long) {
    const int context = context_.model.session.context();
    return {400,
            fmt::format(
                "the prompt has {} tokens, and this model's maximum context length is {} tokens",
                too_long.tokens, context),
            too_long.tokens, context};
  } catch (const DeviceLost& loss) {
    return {503, loss.what()};
  } catch (const Error& fault) {
    // Only the model's own faults and its template's start with a file's name.
    const std::string_view message = fault.what();
    const size_t template_fault = message.find("the chat template failed: ");
    if (template_fault != message.npos) return {400, std::string(message.substr(template_fault))};
    const std::string file = context_.model.info.file + ": ";
    if (message.starts_with(file)) return {500, std::string(message.substr(file.size()))};
    return {400, std::string(message)};
  } catch (const std::bad_alloc&) {
    return {503, "out of memory"};
  } catch (const std::exception& fault) {
    return {500, fault.what()};
  }
}

}  // namespace gannet::protocols
