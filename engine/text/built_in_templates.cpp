#include "engine/text/built_in_templates.h"

#include <fmt/format.h>

#include <algorithm>

namespace gannet {
namespace {

// In each role's text, @ stands for the message. That of the system may start with ^, for the start
// of the user's turn, within which it then stands.
struct ChatFormat {
  std::string_view name, system, user, assistant;
  std::string_view cue = {};  // What asks for a reply.
  bool trims = false;
  std::string_view opening = {};
};

constexpr std::string_view llama2_system = "^<<SYS>>\n@\n<</SYS>>\n\n";

constexpr ChatFormat formats[] = {
    {"chatglm4", "<|system|>\n@", "<|user|>\n@", "<|assistant|>\n@", "<|assistant|>\n", false,
     "[gMASK]<sop>"},
    {"chatml", "<|im_start|>system\n@<|im_end|>\n", "<|im_start|>user\n@<|im_end|>\n",
     "<|im_start|>assistant\n@<|im_end|>\n", "<|im_start|>assistant\n"},
    {"deepseek", "@", "### Instruction:\n@\n", "### Response:\n@\n<|EOT|>\n", "### Response:\n"},
    {"deepseek2", "@\n\n", "User: @\n\n", "Assistant: @<｜end▁of▁sentence｜>", "Assistant:"},
    {"deepseek3", "@\n\n", "<｜User｜>@", "<｜Assistant｜>@<｜end▁of▁sentence｜>",
     "<｜Assistant｜>"},
    {"falcon3", "<|system|>\n@\n", "<|user|>\n@\n", "<|assistant|>\n@\n", "<|assistant|>\n"},
    {"gemma", "^@\n\n", "<start_of_turn>user\n@<end_of_turn>\n",
     "<start_of_turn>model\n@<end_of_turn>\n", "<start_of_turn>model\n", true},
    {"llama2", "^@\n", "[INST] @ [/INST]", "@</s>"},
    {"llama2-sys", llama2_system, "[INST] @ [/INST]", "@</s>"},
    {"llama2-sys-bos", llama2_system, "<s>[INST] @ [/INST]", "@</s>"},
    {"llama2-sys-strip", llama2_system, "[INST] @ [/INST]", "@</s>", "", true},
    {"llama3", "<|start_header_id|>system<|end_header_id|>\n\n@<|eot_id|>",
     "<|start_header_id|>user<|end_header_id|>\n\n@<|eot_id|>",
     "<|start_header_id|>assistant<|end_header_id|>\n\n@<|eot_id|>",
     "<|start_header_id|>assistant<|end_header_id|>\n\n", true},
    {"mistral-v1", "^@\n\n", " [INST] @ [/INST]", " @</s>"},
    {"mistral-v3", "^@\n\n", "[INST] @[/INST]", " @</s>"},
    {"mistral-v3-tekken", "^@\n\n", "[INST]@[/INST]", "@</s>"},
    {"mistral-v7", "[SYSTEM_PROMPT] @[/SYSTEM_PROMPT]", "[INST] @[/INST]", " @</s>"},
    {"mistral-v7-tekken", "[SYSTEM_PROMPT]@[/SYSTEM_PROMPT]", "[INST]@[/INST]", "@</s>"},
    {"monarch", "<s>system\n@</s>\n", "<s>user\n@</s>\n", "<s>assistant\n@</s>\n",
     "<s>assistant\n"},
    {"openchat", "@<|end_of_turn|>", "GPT4 Correct User: @<|end_of_turn|>",
     "GPT4 Correct Assistant: @<|end_of_turn|>", "GPT4 Correct Assistant:"},
    {"phi3", "<|system|>\n@<|end|>\n", "<|user|>\n@<|end|>\n", "<|assistant|>\n@<|end|>\n",
     "<|assistant|>\n"},
    {"phi4", "<|im_start|>system<|im_sep|>@<|im_end|>", "<|im_start|>user<|im_sep|>@<|im_end|>",
     "<|im_start|>assistant<|im_sep|>@<|im_end|>", "<|im_start|>assistant<|im_sep|>"},
    {"vicuna", "@\n\n", "USER: @\n", "ASSISTANT: @</s>\n", "ASSISTANT:"},
    {"vicuna-orca", "SYSTEM: @\n", "USER: @\n", "ASSISTANT: @</s>\n", "ASSISTANT:"},
    {"zephyr", "<|system|>\n@<|endoftext|>\n", "<|user|>\n@<|endoftext|>\n",
     "<|assistant|>\n@<|endoftext|>\n", "<|assistant|>\n"},
};

// Jinja would drop a newline that stood bare after a block.
std::string literal(std::string_view text) { return fmt::format("{{{{ {:?} }}}}", text); }

}  // namespace

std::string built_in_template(std::string_view name) {
  const ChatFormat* format = std::ranges::find(formats, name, &ChatFormat::name);
  if (format == std::end(formats)) return "";
  const auto turn = [&](std::string_view text) {
    return literal(text.substr(0, text.find('@'))) +
           (format->trims ? "{{ message.content | trim }}" : "{{ message.content }}") +
           literal(text.substr(text.find('@') + 1));
  };
  const size_t slot = format->user.find('@');
  const std::string user_start = literal(format->user.substr(0, slot));
  const bool joins = format->system.starts_with('^');
  return literal(format->opening) +
         "{% for message in messages %}{% if message.role == 'system' %}" +
         (joins ? user_start + turn(format->system.substr(1)) : turn(format->system)) +
         "{% elif message.role == 'user' %}{% if " + (joins ? "loop.first" : "true") +
         " or messages[loop.index0 - 1].role != 'system' %}" + user_start + "{% endif %}" +
         turn(format->user.substr(slot)) + "{% else %}" + turn(format->assistant) +
         "{% endif %}{% endfor %}{% if add_generation_prompt %}" + literal(format->cue) +
         "{% endif %}";
}

std::vector<std::string_view> built_in_template_names() {
  std::vector<std::string_view> names;
  for (const ChatFormat& format : formats) names.push_back(format.name);
  return names;
}

}  // namespace gannet
