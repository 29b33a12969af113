#include "engine/chat/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kernels/base/error.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* thinking_variable = "enable_thinking";

// It stands for a message that has not come yet, to see what a template writes before one.
const Message any_question{"user", "?"};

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

void TemplateVariables::merge(std::string_view object) {
  Json added = Json::parse(object, nullptr, false);
  if (!added.is_object()) fail("expected a JSON object, not '{}'", object);
  if (added.contains(thinking_variable)) {
    if (!added[thinking_variable].is_boolean()) fail("{} must be true or false", thinking_variable);
    thinking = added[thinking_variable].get<bool>();
    added.erase(thinking_variable);
  }
  Json all = Json::parse(others);
  all.update(added);
  others = all.dump();
}

bool TemplateVariables::has_tools() const { return !Json::parse(others)["tools"].empty(); }

Conversation::Conversation(const LanguageModel& model, const ChatTemplate& chat_template,
                           Transcript transcript)
    : model_(model), template_(&chat_template), transcript_(std::move(transcript)) {}

void Conversation::replace(Transcript transcript) {
  if (transcript.messages != transcript_.messages) dropped_ = 0;
  transcript_ = std::move(transcript);
}

void Conversation::move_to(const LanguageModel& model, const ChatTemplate& chat_template) {
  model_.emplace(model);
  template_ = &chat_template;
}

int Conversation::turns() const { return count_turns(transcript_.messages); }

Reply Conversation::ask(std::string text, const ReplySettings& settings,
                        const ReplyEvents& events) {
  std::vector<Message> messages = transcript_.messages;
  messages.push_back({"user", std::move(text)});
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
  const bool is_worse = reply.stop == StopReason::Cancelled || reply.text.empty();
  if (!(had_answer && is_worse)) keep(std::move(messages), attempt);
  return reply;
}

bool Conversation::undo() {
  if (turns() == 0) return false;
  transcript_.messages.resize(turn_start(transcript_.messages, turns() - 1));
  if (dropped_ >= turns()) dropped_ = 0;  // The next reply takes back as many as fit.
  return true;
}

void Conversation::trim_session() const {
  model_->info.check_file();
  std::vector<Message> messages = transcript_.messages;
  messages.push_back(any_question);
  Session& session = model_->session;
  session.rewind(shared_with(window(messages, dropped_), session.tokens()));
}

void Conversation::keep(std::vector<Message> messages, const Attempt& attempt) {
  messages.push_back({"assistant", attempt.reply.text, attempt.reply.reasoning});
  transcript_.messages = std::move(messages);
  dropped_ = attempt.dropped_turns;
}

Conversation::Attempt Conversation::reply_to(std::span<const Message> messages,
                                             ReplySettings settings,
                                             const ReplyEvents& events) const {
  model_->info.check_file();  // Before the tokenizer reads it.
  refuse_if_far_too_long(*model_, messages.back().content);
  if (transcript_.system) refuse_if_far_too_long(*model_, *transcript_.system);
  if (transcript_.variables.thinking == false) settings.reasoning_budget = 0;
  const int context = model_->session.context();
  const int earlier_turns = count_turns(messages) - 1;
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
  const auto prompt = [&] {
    const std::vector<Message> shown = window(messages, dropped);
    Prompt made{encode(shown)};
    if (model_->info.recurrent) made.marks = find_marks(shown, made.tokens);
    return made;
  };

  // With a little room made now, most replies need no pause for more.
  const int roomy = context - std::min(context / 8, 256);
  if (turns_to_drop(messages, dropped, roomy) > dropped && !drop_turns(0)) {
    dropped = earlier_turns;  // The message is too long even alone, and is refused by its own size.
  }
  Generation generation(
      *model_, settings, events,
      reply_start(render(window(messages, earlier_turns)), model_->tokenizer, settings));
  StopReason stop = generation.run(prompt());
  while (stop == StopReason::ContextFull && drop_turns(generation.length())) {
    stop = generation.run(prompt());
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

MarkedText Conversation::render(std::span<const Message> messages) const {
  Json variables = Json::parse(transcript_.variables.others);
  if (const auto thinking = transcript_.variables.thinking)
    variables[thinking_variable] = *thinking;
  return template_->render(messages, variables);
}

std::vector<Token> Conversation::encode(std::span<const Message> messages) const {
  return model_->tokenizer.encode(render(messages));
}

bool Conversation::fits(std::span<const Message> messages, int dropped, int most_tokens) const {
  const std::vector<Message> shown = window(messages, dropped);
  int64_t fewest = 0;
  for (const Message& message : shown) {
    if (starts_turn(message)) fewest += int64_t(model_->tokenizer.fewest_tokens(message.content));
  }
  return fewest <= most_tokens && int(encode(shown).size()) <= most_tokens;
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

// How many of `tokens` a prompt of these made-up messages would start with. A template may refuse
// them, and that is no fault until someone really sends them.
int Conversation::shared_with(std::span<const Message> messages,
                              std::span<const Token> tokens) const {
  try {
    return shared_length(tokens, encode(messages));
  } catch (const Error&) {
    return 0;
  }
}

// Asks the template what it will keep: of this prompt in the next turn's, and of the system prompt
// in that of any other chat.
std::vector<int> Conversation::find_marks(std::vector<Message> messages,
                                          std::span<const Token> tokens) const {
  constexpr int least_worth_saving = 32;
  std::vector<int> marks;
  const int opening = shared_with(window({&any_question, 1}, 0), tokens);
  if (opening >= least_worth_saving) marks.push_back(opening);
  messages.insert(messages.end(), {{"assistant", "."}, any_question});
  marks.push_back(shared_with(messages, tokens));
  return marks;
}

}  // namespace gannet
