// How each family of models writes a call of f with the argument k. \n is a newline.
//
//   Json    <tool_call>\n{"name": "f", "arguments": {"k": "v"}}\n</tool_call>
//   Llama   {"name": "f", "parameters": {"k": "v"}}
//   Xml     <tool_call>\n<function=f>\n<parameter=k>\nv\n</parameter>\n</function>\n</tool_call>
//   Glm     <tool_call>f<arg_key>k</arg_key><arg_value>v</arg_value></tool_call>
//   Python  <|tool_call_start|>[f(k="v"), g(n=1)]<|tool_call_end|>
//   Gemma   <|tool_call>call:f{k:<|"|>v<|"|>,n:1}<tool_call|>
//   Harmony <|channel|>commentary to=functions.f <|constrain|>json<|message|>{"k": "v"}
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string_view>

#include "engine/text/marked_text.h"
#include "engine/text/message.h"

namespace gannet {

inline constexpr std::string_view gemma_quote = "<|\"|>";
inline constexpr std::string_view harmony_opener = "<|channel|>commentary to=functions.";

struct CallFormat {
  enum class Syntax { Json, Llama, Xml, Glm, Python, Gemma, Harmony };

  Syntax syntax = Syntax::Json;
  std::string_view opener = "<tool_call>";
  std::string_view closer = "</tool_call>";  // Empty if a call ends the reply.
  bool template_lists_tools = true;
  bool template_writes_calls = true;

  std::vector<std::string_view> markers() const;  // Any of these may be a control token.
};

// A template that knows nothing of tools gets the Json syntax.
CallFormat find_call_format(std::string_view template_source);

// A past call's arguments. What is no JSON object counts as an empty one: a call that was cut short
// must not fail every later turn.
nlohmann::ordered_json arguments_of(const ToolCall& call);

// Past calls as the model writes them, for a template that does not. Only markers are unquoted.
MarkedText spell_calls(const CallFormat& format, std::span<const ToolCall> calls);

}  // namespace gannet
