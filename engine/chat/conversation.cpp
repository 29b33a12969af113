#include "engine/chat/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kernels/error.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* thinking_variable = "enable_thinking";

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

ReplyParser::Start reply_start(const MarkedText& prompt, std::string_view tag,
                               const ReplySettings& settings) {
  const std::string_view bytes = prompt.bytes();
  const std::string_view text = bytes.substr(0, bytes.find_last_not_of(" \n") + 1);
  if (text.ends_with(tag) && !prompt.any_quoted(text.size() - 1, 1)) {
    return ReplyParser::Start::Reasoning;
  }
  return settings.grammar.empty() ? ReplyParser::Start::Undecided : ReplyParser::Start::Verbatim;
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

Conversation::Conversation(const LanguageModel& model, const ChatTemplate& chat_template,
                           Transcript transcript)
    : model_(model), template_(chat_template), transcript_(std::move(transcript)) {}

void Conversation::replace(Transcript transcript) {
  if (transcript.messages != transcript_.messages) dropped_ = 0;
  transcript_ = std::move(transcript);
}

int Conversation::turns() const { return count_turns(transcript_.messages); }

Reply Conversation::ask(std::string text, const ReplySettings& settings,
                        const ReplyEvents& events) {
  std::vector<Message> messages = transcript_.messages;
  messages.push_back({"user", std::move(text)});
  return reply_to(std::move(messages), settings, events);
}

Reply Conversation::regenerate(const ReplySettings& settings, const ReplyEvents& events) {
  if (turns() == 0) fail("there is no reply to redo");
  std::vector<Message> messages = transcript_.messages;
  messages.resize(turn_start(messages, turns() - 1) + 1);
  return reply_to(std::move(messages), settings, events);
}

bool Conversation::undo() {
  if (turns() == 0) return false;
  transcript_.messages.resize(turn_start(transcript_.messages, turns() - 1));
  if (dropped_ >= turns()) dropped_ = 0;  // The next reply takes back as many as fit.
  return true;
}

Reply Conversation::reply_to(std::vector<Message> messages, ReplySettings settings,
                             const ReplyEvents& events) {
  if (transcript_.variables.thinking == false) settings.reasoning_budget = 0;
  const int context = model_->session.context();
  const int earlier_turns = count_turns(messages) - 1;
  int dropped = dropped_;
  const auto drop_turns = [&](int reply_length) {
    if (dropped == earlier_turns) return false;
    const int needed = turns_to_drop(messages, dropped + 1, reply_length);
    if (int(encode(window(messages, needed)).size()) + reply_length > context) return false;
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
  Prompt first = prompt();
  if (int(first.tokens.size()) + std::min(context / 8, 256) > context && drop_turns(0)) {
    first = prompt();
  } else if (int(first.tokens.size()) > context) {
    first.tokens = encode(window(messages, earlier_turns));  // Too long even alone: it is refused.
  }
  Generation generation(*model_, settings, events,
                        reply_start(render(window(messages, earlier_turns)),
                                    reasoning_tags(model_->tokenizer).start, settings));
  StopReason stop = generation.run(first);
  while (stop == StopReason::ContextFull && drop_turns(generation.length())) {
    stop = generation.run(prompt());
  }
  Reply reply = generation.finish();
  if (stop == StopReason::Cancelled && reply.generated_tokens == 0) return reply;
  messages.push_back({"assistant", reply.text, reply.reasoning});
  transcript_.messages = std::move(messages);
  dropped_ = dropped;
  return reply;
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
  return template_.render(messages, variables);
}

std::vector<Token> Conversation::encode(std::span<const Message> messages) const {
  return model_->tokenizer.encode(render(messages));
}

// Dropping a turn means reading all the others again, so it frees a quarter of the context at once.
int Conversation::turns_to_drop(std::span<const Message> messages, int at_least,
                                int reply_length) const {
  const int target = model_->session.context() / 4 * 3 - reply_length;
  int low = at_least, high = count_turns(messages) - 1;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (int(encode(window(messages, middle)).size()) <= target) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// Asks the template what it will keep: of this prompt in the next turn's, and of the system prompt
// in that of any other chat.
std::vector<int> Conversation::find_marks(std::vector<Message> messages,
                                          std::span<const Token> tokens) const {
  constexpr int least_worth_saving = 32;
  const Message question{"user", "?"};
  std::vector<int> marks;
  const int opening = shared_length(tokens, encode(window({&question, 1}, 0)));
  if (opening >= least_worth_saving) marks.push_back(opening);
  messages.insert(messages.end(), {{"assistant", "."}, question});
  marks.push_back(shared_length(tokens, encode(messages)));
  return marks;
}

}  // namespace gannet
