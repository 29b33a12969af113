#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/generation/generation.h"
#include "engine/text/chat_template.h"

namespace gannet {

// The values that a chat template reads, beside the messages.
struct TemplateVariables {
  std::optional<bool> thinking;  // `enable_thinking`; none leaves it to the template.
  std::string others = "{}";     // A JSON object.

  // Takes the members of a JSON object, `enable_thinking` among them. Throws if it is not one.
  void merge(std::string_view object);
  bool has_tools() const;
};

// All that a chat is. A model's state is only a cache of it.
struct Transcript {
  std::optional<std::string> system;  // None leaves it to the template.
  std::vector<Message> messages;      // A turn is a user's message and what follows it.
  TemplateVariables variables;
};

// Carries a transcript on with a model. Each reply renders the whole of it again, and evaluates
// only from where that differs from what the session holds.
class Conversation {
 public:
  Conversation(const LanguageModel& model, const ChatTemplate& chat_template,
               Transcript transcript);

  const Transcript& transcript() const { return transcript_; }
  void replace(Transcript transcript);
  // For when the model has been loaded again, or the template replaced.
  void move_to(const LanguageModel& model, const ChatTemplate& chat_template);
  int turns() const;
  // The oldest turns that no longer fit the context. They stay in the transcript.
  int dropped_turns() const { return dropped_; }

  // If either of these throws, or is cancelled before its first token, the transcript is unchanged.
  Reply ask(std::string text, const ReplySettings& settings, const ReplyEvents& events);
  // The earlier reply also stays if the new one is cancelled at any point, or has no answer.
  Reply regenerate(const ReplySettings& settings, const ReplyEvents& events);

  bool undo();  // Removes the last turn, if there is one.
  // Makes the session forget what the next prompt will not share, such as a turn that was undone.
  void trim_session() const;

 private:
  struct Attempt {
    Reply reply;
    int dropped_turns;
  };

  Attempt reply_to(std::span<const Message> messages, ReplySettings settings,
                   const ReplyEvents& events) const;
  void keep(std::vector<Message> messages, const Attempt& attempt);
  std::vector<Message> window(std::span<const Message> messages, int dropped) const;
  MarkedText render(std::span<const Message> messages) const;
  std::vector<Token> encode(std::span<const Message> messages) const;
  bool fits(std::span<const Message> messages, int dropped, int most_tokens) const;
  int turns_to_drop(std::span<const Message> messages, int at_least, int most_tokens) const;
  int shared_with(std::span<const Message> messages, std::span<const Token> tokens) const;
  std::vector<int> find_marks(std::vector<Message> messages, std::span<const Token> tokens) const;

  std::optional<LanguageModel> model_;  // Always there.
  const ChatTemplate* template_;
  Transcript transcript_;
  int dropped_ = 0;
};

}  // namespace gannet
