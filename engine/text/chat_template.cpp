#include "engine/text/chat_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "engine/text/jinja/template.h"
#include "engine/text/template_input.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

using jinja::Value;

constexpr size_t kMaxSourceBytes = 1 << 20;
constexpr std::string_view kDefaultKey = "tokenizer.chat_template";
constexpr std::string_view kNamedPrefix = "tokenizer.chat_template.";

}  // namespace

// A template, and what trying it has shown that it takes.
class ChatTemplate::Renderer {
 public:
  Renderer(const Tokenizer& tokenizer, std::string_view source)
      : call_format(find_call_format(source)),
        template_(source),
        bos_(tokenizer.piece(tokenizer.bos().value_or(-1), true)),
        eos_(tokenizer.piece(tokenizer.eos().value_or(-1), true)) {
    const Message user{"user", "One"}, assistant{"assistant", "Two"}, system{"system", "Two"};
    // If it takes no form of one question, it needs variables, and the probes can show nothing.
    if (!probe_role(parts_.others, {user})) return;
    parts_.assistant = parts_.system = parts_.others;
    probe_role(parts_.assistant, {user, assistant, user});
    const std::optional<std::string> with_system = probe_role(parts_.system, {system, user});
    // A template that tells only the user from the rest would make the system prompt a reply.
    takes_system_ = with_system && with_system != probe({assistant, user});
  }

  // What a template takes can depend on a message's place, which no probe covers. So messages that
  // do not come through are rearranged further. The error is that of the first attempt.
  MarkedText render(std::span<const Message> messages, const jinja::Dict& variables) const {
    std::vector arrangements = {Arrangement::AsGiven, Arrangement::SystemFirst,
                                Arrangement::NoSystem};
    if (!takes_system_ && std::ranges::any_of(messages, is_system, &Message::role)) {
      arrangements = {Arrangement::NoSystem};
    }
    std::string first_error;
    for (const Arrangement arrangement : arrangements) {
      try {
        return attempt(TemplateInput(messages, arrangement, parts_, call_format), variables);
      } catch (const Error& error) {
        if (first_error.empty()) first_error = error.what();
      }
    }
    throw Error(first_error);
  }

  const CallFormat call_format;

 private:
  MarkedText attempt(const TemplateInput& input, const jinja::Dict& variables) const {
    // Of two variables with one name, the later counts.
    jinja::Dict all = {{Value::text("bos_token"), Value::text(bos_)},
                       {Value::text("eos_token"), Value::text(eos_)},
                       {Value::text("tools"), jinja::None()},
                       {Value::text("documents"), jinja::None()}};
    all.insert(all.end(), variables.begin(), variables.end());
    all.emplace_back(Value::text("messages"), input.value());
    MarkedText prompt = template_.render(all);
    input.expect_all_in(prompt);
    return prompt;
  }

  // The prompt, if all the messages reach it.
  std::optional<std::string> probe(const std::vector<Message>& messages) const {
    try {
      const TemplateInput input(messages, Arrangement::AsGiven, parts_, call_format);
      return attempt(input, {{Value::text("add_generation_prompt"), true}}).bytes();
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // The same, after turning over `as_parts`, a member of `parts_`, if that gets them through.
  std::optional<std::string> probe_role(bool& as_parts, const std::vector<Message>& messages) {
    for (int form = 0; form < 2; ++form, as_parts = !as_parts) {
      if (std::optional<std::string> prompt = probe(messages)) return prompt;
    }
    return std::nullopt;
  }

  jinja::Template template_;
  std::string bos_, eos_;
  PartsWanted parts_;
  bool takes_system_ = true;
};

ChatTemplate::ChatTemplate(const Tokenizer& tokenizer, std::string_view source,
                           std::string_view origin)
    : origin_(origin) {
  if (source.size() > kMaxSourceBytes) fail("{}: the chat template is larger than 1 MiB", origin);
  try {
    renderer_ = std::make_unique<Renderer>(tokenizer, utf8::without_byte_order_mark(source));
  } catch (const Error& error) {
    fail("{}: cannot read the chat template: {}", origin, error.what());
  }
}

ChatTemplate::~ChatTemplate() = default;

const CallFormat& ChatTemplate::call_format() const { return renderer_->call_format; }

MarkedText ChatTemplate::render(std::span<const Message> messages,
                                const nlohmann::ordered_json& variables,
                                bool add_generation_prompt) const {
  try {
    const Value given = jinja::from_json(variables);
    jinja::Dict all = given.is_given() ? given.dict() : jinja::Dict();
    all.emplace_back(Value::text("add_generation_prompt"), add_generation_prompt);
    return renderer_->render(messages, all);
  } catch (const Error& error) {
    fail("{}: the chat template failed: {}", origin_, error.what());
  }
}

std::string_view named_template(const gguf::Metadata& metadata, std::string_view name) {
  const auto source = metadata.string(fmt::format("{}{}", kNamedPrefix, name));
  return (name == "default" && metadata.find(kDefaultKey) ? metadata.string(kDefaultKey) : source)
      .value_or("");
}

std::string_view stored_template(const gguf::Metadata& metadata, bool with_tools) {
  for (const std::string_view name : {with_tools ? "tool_use" : "default", "default"}) {
    if (const auto source = named_template(metadata, name); !source.empty()) return source;
  }
  std::vector<std::string_view> names;
  for (const auto& [key, value] : metadata.entries()) {
    if (key.starts_with(kNamedPrefix)) names.push_back(key.substr(kNamedPrefix.size()));
  }
  if (names.size() > 1) {
    fail("{}: none of its chat templates is the default; choose one of {} with --chat-template",
         metadata.file_name(), fmt::join(names, ", "));
  }
  return names.empty() ? "" : named_template(metadata, names.front());
}

}  // namespace gannet
