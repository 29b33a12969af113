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
  void set_effort(std::string_view level);  // Such as "low"; "default" leaves it to the template.
  bool has_tools() const;
};

// Turns messages into a model's prompt. Its arguments must outlive it.
class Prompter {
 public:
  Prompter(const LanguageModel& model, const ChatTemplate& chat_template,
           const TemplateVariables& variables, const ToolUse& tools)
      : model_(model), template_(chat_template), variables_(variables), tools_(tools) {}

  MarkedText render(std::span<const Message> messages) const;
  std::vector<Token> encode(std::span<const Message> messages,
                            const MarkedText& reply_so_far = {}) const;
  // With `has_next_turn`, the last of its marks is for the same chat's next prompt.
  Prompt prompt(std::span<const Message> messages, bool has_next_turn = true,
                const MarkedText& reply_so_far = {}) const;
  // How many of `tokens` a prompt would start with that has these messages and then a question.
  int shared_before_question(std::vector<Message> messages, std::span<const Token> tokens) const;
  // The settings for a reply: with the calls that it may make, and no reasoning if that is off.
  ReplySettings adapt(ReplySettings settings) const;

 private:
  LanguageModel model_;
  const ChatTemplate& template_;
  const TemplateVariables& variables_;
  const ToolUse& tools_;
};

}  // namespace gannet
