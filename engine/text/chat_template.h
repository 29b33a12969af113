#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>

#include "engine/text/marked_text.h"
#include "engine/text/tokenizer.h"

namespace gannet {

namespace jinja {
class Template;
}

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool".
  std::string content;
  std::string reasoning;  // What an assistant thought first, without its tags.

  bool operator==(const Message&) const = default;
};

// A model's Jinja chat template. Tokenizer::encode() turns a rendering into tokens.
class ChatTemplate {
 public:
  // `source` is the text of `tokenizer.chat_template`, or the user's own. Throws if it is
  // malformed. Errors here and in render() start with `origin`, a file or a flag, and give the
  // line.
  ChatTemplate(const Tokenizer& tokenizer, std::string_view source, std::string_view origin);
  ~ChatTemplate();

  // `variables` is null or an object, such as {"enable_thinking": false}. With
  // `add_generation_prompt` the text ends where the assistant's next reply starts. The text of
  // messages and variables comes out quoted.
  MarkedText render(std::span<const Message> messages, const nlohmann::ordered_json& variables,
                    bool add_generation_prompt = true) const;

 private:
  std::unique_ptr<const jinja::Template> template_;
  std::string origin_, bos_, eos_;
};

}  // namespace gannet
