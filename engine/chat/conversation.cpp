#include "engine/chat/conversation.h"

#include <algorithm>

#include "engine/generation/scheduling/scheduler.h"

namespace gannet {
namespace {

bool starts_turn(const Message& message) { return message.role == "user"; }

int count_turns(std::span<const Message> messages) {
  return int(std::ranges::count_if(messages, starts_turn));
}

// The index of the message that opens a turn, counted from 0.
size_t turn_start(std::span<const Message> messages, int turn) {
  size_t index = 0;
  while (index < messages.size() && !(starts_turn(messages[index]) && turn-- == 0)) ++index;
  return index;
}

}  // namespace

Conversation::Conversation(const LanguageModel& model, const ChatTemplate& chat_template,
                           Transcript transcript)
    : model_(model), template_(&chat_template), transcript_(std::move(transcript)) {}

void Conversation::replace(Transcript transcript) {
  if (transcript.messages != transcript_.messages) dropped_ = 0;
  transcript_ = std::move(transcript);
}

void Conversation::move_to(const LanguageModel& model, const ChatTemplate& chat_template) {
  model_.emplace(model);
  use(chat_template);
  dropped_ = 0;
}

int Conversation::turns() const { return count_turns(transcript_.messages); }

Reply Conversation::tell(Message message, const ReplySettings& settings,
                         const ReplyEvents& events) {
  std::vector<Message> messages = transcript_.messages;
  messages.push_back(std::move(message));
  const Attempt attempt = reply_to(messages, settings, events);
  const Reply& reply = attempt.reply;
  if (reply.stop != StopReason::Cancelled || reply.generated_tokens > 0) {
    keep(std::move(messages), attempt);
  }
  return reply;
}

Reply Conversation::regenerate(const ReplySettings& settings, const ReplyEvents& events) {
  if (turns() == 0) fail("there is no reply to redo");
  std::vector<Message> messages = transcript_.messages;
  const bool had_answer = !starts_turn(messages.back()) && !messages.back().content.empty();
  messages.resize(turn_start(messages, turns() - 1) + 1);
  const Attempt attempt = reply_to(messages, settings, events);
  const Reply& reply = attempt.reply;
  const bool is_worse =
      reply.stop == StopReason::Cancelled || (reply.text.empty() && reply.calls.empty());
  if (!(had_answer && is_worse)) keep(std::move(messages), attempt);
  return reply;
}

Reply Conversation::carry_on(const ReplySettings& settings, const ReplyEvents& events) {
  std::vector<Message> messages = transcript_.messages;
  if (turns() == 0 || !messages.back().is_cut) fail("the last reply is not one that was cut short");
  messages.pop_back();
  const Attempt attempt = reply_to(messages, settings, events, transcript_.messages.back());
  const Reply& reply = attempt.reply;
  const Message& begun = transcript_.messages.back();
  if (reply.text.size() < begun.content.size()) fail("the reply so far has a stop string in it");
  keep(std::move(messages), attempt);
  return reply;
}

std::vector<ToolCall> Conversation::unanswered_calls() const {
  const std::vector<Message>& messages = transcript_.messages;
  const auto last = std::find_if(messages.rbegin(), messages.rend(),
                                 [](const Message& message) { return message.role != "tool"; });
  if (last == messages.rend()) return {};
  std::vector<ToolCall> calls = last->calls;
  for (auto result = messages.rbegin(); result != last; ++result) {
    const auto answered = std::ranges::find(calls, result->call_id, &ToolCall::id);
    if (answered != calls.end()) calls.erase(answered);
  }
  return calls;
}

bool Conversation::undo() {
  if (turns() == 0) return false;
  transcript_.messages.resize(turn_start(transcript_.messages, turns() - 1));
  if (dropped_ >= turns()) dropped_ = 0;  // The next reply takes back as many as fit.
  return true;
}

void Conversation::trim_session() const {
  model_->info.check_file();
  Session& session = model_->session;
  session.rewind(
      prompter().shared_before_question(window(transcript_.messages, dropped_), session.tokens()));
}

void Conversation::keep(std::vector<Message> messages, const Attempt& attempt) {
  const Reply& reply = attempt.reply;
  messages.push_back({"assistant", reply.text, reply.reasoning, reply.calls, "",
                      reply.is_cut() && reply.calls.empty()});
  transcript_.messages = std::move(messages);
  dropped_ = attempt.dropped_turns;
}

Conversation::Attempt Conversation::reply_to(std::span<const Message> messages,
                                             const ReplySettings& settings,
                                             const ReplyEvents& events,
                                             const Message& begun) const {
  model_->info.check_file();  // Before the tokenizer reads it.
  refuse_if_far_too_long(*model_, messages.back().content);
  if (transcript_.system) refuse_if_far_too_long(*model_, *transcript_.system);
  const int context = model_->session.context() -
                      int(model_->tokenizer.encode(begun.reasoning + begun.content, {}).size());
  const int earlier_turns = std::max(count_turns(messages) - 1, 0);
  int dropped = dropped_;
  // Dropping a turn means reading all the others again, so it frees a quarter of the context.
  const auto drop_turns = [&](int reply_length) {
    if (dropped == earlier_turns) return false;
    const int needed = turns_to_drop(messages, dropped + 1, context / 4 * 3 - reply_length);
    if (!fits(messages, needed, context - reply_length)) return false;
    if (events.on_turns_dropped) events.on_turns_dropped(needed - dropped);
    dropped = needed;
    return true;
  };

  // With a little room made now, most replies need no pause for more.
  const int roomy = context - std::min(context / 8, 256);
  if (turns_to_drop(messages, dropped, roomy) > dropped && !drop_turns(0)) {
    dropped = earlier_turns;  // The message is too long even alone, and is refused by its own size.
  }
  const ReplySettings adapted = prompter().adapt(settings);
  const MarkedText last_turn = prompter().render(window(messages, earlier_turns));
  Generation generation(*model_, adapted, events,
                        reply_start(last_turn, model_->tokenizer, adapted));
  const MarkedText so_far = generation.resume(begun.reasoning, begun.content);
  const auto prompt = [&] { return prompter().prompt(window(messages, dropped), true, so_far); };
  StopReason stop = generate(*model_, generation, prompt());
  while (stop == StopReason::ContextFull && drop_turns(generation.length())) {
    stop = generate(*model_, generation, prompt());
  }
  return {generation.finish(), dropped};
}

// What the model sees: the system prompt and the turns that are not dropped.
std::vector<Message> Conversation::window(std::span<const Message> messages, int dropped) const {
  std::vector<Message> shown;
  if (transcript_.system) shown.push_back({"system", *transcript_.system});
  if (dropped > 0) messages = messages.subspan(turn_start(messages, dropped));
  shown.insert(shown.end(), messages.begin(), messages.end());
  return shown;
}

bool Conversation::fits(std::span<const Message> messages, int dropped, int most_tokens) const {
  const std::vector<Message> shown = window(messages, dropped);
  int64_t fewest = 0;
  for (const Message& message : shown) {
    if (starts_turn(message)) fewest += int64_t(model_->tokenizer.fewest_tokens(message.content));
  }
  return fewest <= most_tokens &&
         std::ssize(model_->tokenizer.encode(prompter().render(shown))) <= most_tokens;
}

// The fewest turns to drop for the rest to fit, or else all but the last. The search starts from
// the newest turns, so a template never renders much more of a long chat than the context holds.
int Conversation::turns_to_drop(std::span<const Message> messages, int at_least,
                                int most_tokens) const {
  int low = at_least, high = count_turns(messages) - 1;
  for (int stride = 32; low < high;) {
    const bool unbounded = low == at_least;  // No window has been too long yet.
    const int tried = unbounded ? std::max(low, high - stride) : (low + high) / 2;
    if (fits(messages, tried, most_tokens)) {
      high = tried;
      if (unbounded) stride *= 2;
    } else {
      low = tried + 1;
    }
  }
  return low;
}

}  // namespace gannet
