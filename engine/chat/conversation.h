#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/chat/prompter.h"

namespace gannet {

// All that a chat is. A model's state is only a cache of it.
struct Transcript {
  std::optional<std::string> system;  // None leaves it to the template.
  std::vector<Message> messages;      // A turn is a user's message and what follows it.
  TemplateVariables variables;
  ToolUse tools;

  bool has_tools() const { return !tools.tools.empty() || variables.has_tools(); }
};

// Carries a transcript on with a model. Each reply renders the whole of it again, and evaluates
// only from where that differs from what the session holds.
class Conversation {
 public:
  Conversation(const LanguageModel& model, const ChatTemplate& chat_template,
               Transcript transcript);

  const Transcript& transcript() const { return transcript_; }
  void replace(Transcript transcript);
  void use(const ChatTemplate& chat_template) { template_ = &chat_template; }
  // For when a model has been loaded anew. It is given as many turns as its context holds.
  void move_to(const LanguageModel& model, const ChatTemplate& chat_template);
  int turns() const;
  // The oldest turns that no longer fit the context. They stay in the transcript.
  int dropped_turns() const { return dropped_; }

  // If one of these throws, or is cancelled before its first token, the transcript is unchanged.
  Reply ask(std::string text, const ReplySettings& settings, const ReplyEvents& events) {
    return tell({"user", std::move(text)}, settings, events);
  }
  Reply tell(Message message, const ReplySettings& settings, const ReplyEvents& events);
  // The earlier reply also stays if the new one is cancelled at any point, or has no answer.
  Reply regenerate(const ReplySettings& settings, const ReplyEvents& events);
  Reply carry_on(const ReplySettings& settings, const ReplyEvents& events);  // With a cut reply.

  std::vector<ToolCall> unanswered_calls() const;  // Of the last reply.
  bool undo();                                     // Removes the last turn, if there is one.
  // Makes the session forget what the next prompt will not share, such as a turn that was undone.
  void trim_session() const;

 private:
  struct Attempt {
    Reply reply;
    int dropped_turns;
  };

  Attempt reply_to(std::span<const Message> messages, const ReplySettings& settings,
                   const ReplyEvents& events, const Message& begun = {}) const;
  void keep(std::vector<Message> messages, const Attempt& attempt);
  std::vector<Message> window(std::span<const Message> messages, int dropped) const;
  Prompter prompter() const {
    return {*model_, *template_, transcript_.variables, transcript_.tools};
  }
  bool fits(std::span<const Message> messages, int dropped, int most_tokens) const;
  int turns_to_drop(std::span<const Message> messages, int at_least, int most_tokens) const;

  std::optional<LanguageModel> model_;  // Always there.
  const ChatTemplate* template_;
  Transcript transcript_;
  int dropped_ = 0;
};

}  // namespace gannet
