#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "engine/text/marked_text.h"
#include "engine/text/message.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "engine/text/tools/call_format.h"

namespace gannet {

// A model's Jinja chat template. Tokenizer::encode() turns a rendering into tokens.
class ChatTemplate {
 public:
  // `source` is a stored_template(), or the user's own. Throws if it is malformed. Errors here and
  // in render() start with `origin`, a file or a flag.
  ChatTemplate(const Tokenizer& tokenizer, std::string_view source, std::string_view origin);
  ~ChatTemplate();

  // `variables` is null or an object, such as {"enable_thinking": false}. With
  // `add_generation_prompt` the text ends where the assistant's next reply starts. The text of
  // messages and variables comes out quoted. The messages are put in a form that the template
  // takes, and it is an error if the text of one still does not reach the prompt.
  MarkedText render(std::span<const Message> messages, const nlohmann::ordered_json& variables,
                    bool add_generation_prompt = true) const;
  const CallFormat& call_format() const;

 private:
  class Renderer;

  std::unique_ptr<const Renderer> renderer_;
  std::string origin_;
};

// The template that a file holds for an ordinary chat, or for one with tools; empty if it has none.
// Throws if it has several by name, and none of them is the default.
std::string_view stored_template(const gguf::Metadata& metadata, bool with_tools = false);
// The one that it holds under a name, such as "rag" or "default"; empty if there is no such name.
std::string_view named_template(const gguf::Metadata& metadata, std::string_view name);

}  // namespace gannet
