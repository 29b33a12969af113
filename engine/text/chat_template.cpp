#include "engine/text/chat_template.h"

#include <algorithm>

#include "engine/text/jinja/template.h"
#include "kernels/error.h"

namespace gannet {
namespace {

using jinja::Value;

constexpr size_t kMaxSourceBytes = 1 << 20;

// Some templates build a control token from the role, as in '<|' + role + '|>'.
constexpr std::string_view kKnownRoles[] = {"system", "developer", "user", "assistant", "tool"};

Value to_value(const Message& message) {
  const bool known = std::ranges::count(kKnownRoles, message.role) > 0;
  jinja::Dict entries = {{Value::text("role"), Value::text(message.role, !known)},
                         {Value::text("content"), Value::text(message.content, true)}};
  if (!message.reasoning.empty()) {
    for (const char* key : {"reasoning_content", "thinking"}) {  // Families differ.
      entries.emplace_back(Value::text(key), Value::text(message.reasoning, true));
    }
  }
  return entries;
}

}  // namespace

ChatTemplate::ChatTemplate(const Tokenizer& tokenizer, std::string_view source,
                           std::string_view origin)
    : origin_(origin),
      bos_(tokenizer.piece(tokenizer.bos().value_or(-1), true)),
      eos_(tokenizer.piece(tokenizer.eos().value_or(-1), true)) {
  if (source.size() > kMaxSourceBytes) fail("{}: the chat template is larger than 1 MiB", origin);
  try {
    template_ = std::make_unique<jinja::Template>(source);
  } catch (const Error& error) {
    fail("{}: cannot read the chat template: {}", origin, error.what());
  }
}

ChatTemplate::~ChatTemplate() = default;

MarkedText ChatTemplate::render(std::span<const Message> messages,
                                const nlohmann::ordered_json& variables,
                                bool add_generation_prompt) const {
  try {
    // Of two variables with one name, the later counts.
    jinja::Dict all = {{Value::text("bos_token"), Value::text(bos_)},
                       {Value::text("eos_token"), Value::text(eos_)},
                       {Value::text("tools"), jinja::None()},
                       {Value::text("documents"), jinja::None()}};
    if (const Value given = jinja::from_json(variables); given.is_given()) {
      all.insert(all.end(), given.dict().begin(), given.dict().end());
    }
    jinja::List list;
    for (const Message& message : messages) list.push_back(to_value(message));
    all.emplace_back(Value::text("messages"), std::move(list));
    all.emplace_back(Value::text("add_generation_prompt"), add_generation_prompt);
    return template_->render(all);
  } catch (const Error& error) {
    fail("{}: the chat template failed: {}", origin_, error.what());
  }
}

}  // namespace gannet
