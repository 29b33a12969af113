#include "engine/text/tools/call_format.h"

#include <fmt/format.h>

#include "engine/text/grammar/keywords.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/jinja/template.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

using grammar::Json;
using Syntax = CallFormat::Syntax;

// With the spaces that Python gives it, as the models saw it in training.
std::string spaced(const Json& value) {
  return jinja::to_json(jinja::from_json(value), {}).bytes();
}

std::string python_call(const ToolCall& call) {
  std::vector<std::string> pairs;
  const Json arguments = arguments_of(call);
  for (const auto& entry : arguments.items()) {
    const Json& value = entry.value();
    const bool is_a_word = value.is_boolean() || value.is_null();  // True, False or None.
    pairs.push_back(entry.key() + "=" +
                    (is_a_word ? jinja::to_text(jinja::from_json(value)).bytes() : spaced(value)));
  }
  return fmt::format("{}({})", call.name, fmt::join(pairs, ", "));
}

}  // namespace

std::vector<std::string_view> CallFormat::markers() const {
  if (syntax == Syntax::Llama) return {};
  if (syntax == Syntax::Harmony) return {"<|channel|>", "<|constrain|>", "<|message|>"};
  if (syntax == Syntax::Gemma) return {opener, closer, gemma_quote};
  if (syntax != Syntax::Glm) return {opener, closer};
  return {opener, closer, "<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"};
}

CallFormat find_call_format(std::string_view template_source) {
  const auto has = [&](std::string_view text) { return template_source.find(text) != text.npos; };
  CallFormat format;
  if (has("<|tool_call>")) {
    format = {Syntax::Gemma, "<|tool_call>", "<tool_call|>"};
  } else if (has("<|channel|>") && has("<|call|>")) {
    format = {Syntax::Harmony, harmony_opener, ""};
  } else if (has("<|tool_call_start|>") || has("List of tools: ")) {
    format = {Syntax::Python, "<|tool_call_start|>", "<|tool_call_end|>"};
  } else if (has("<|start_header_id|>") && !has("<tool_call>")) {
    format = {Syntax::Llama, R"({"name":)", ""};
  } else if (has("<arg_key>")) {
    format.syntax = Syntax::Glm;
  } else if (has("<function=") && has("<parameter=")) {
    format.syntax = Syntax::Xml;
  }
  format.template_lists_tools = has("tools");
  // Llama's drops what a reply says beside its call, and refuses a second call.
  format.template_writes_calls = has("tool_calls") && format.syntax != Syntax::Llama;
  return format.template_lists_tools
             ? format
             : CallFormat{.template_lists_tools = false, .template_writes_calls = false};
}

Json arguments_of(const ToolCall& call) {
  try {
    Json arguments = grammar::parse_json(call.arguments);
    jinja::from_json(arguments);  // It refuses what nests too deeply for a template.
    return arguments.is_object() ? arguments : Json::object();
  } catch (const Error&) {
    return Json::object();
  }
}

MarkedText spell_calls(const CallFormat& format, std::span<const ToolCall> calls) {
  MarkedText text;
  if (format.syntax == Syntax::Python) {
    std::vector<std::string> all;
    for (const ToolCall& call : calls) all.push_back(python_call(call));
    text.append(format.opener).append(fmt::format("[{}]", fmt::join(all, ", ")), Mark::Quoted);
    return text.append(format.closer);
  }
  for (const ToolCall& call : calls) {
    if (!text.empty()) text.append("\n");
    const bool is_llama = format.syntax == Syntax::Llama;
    const std::string object =
        spaced({{"name", call.name}, {is_llama ? "parameters" : "arguments", arguments_of(call)}});
    if (!is_llama) text.append(format.opener).append("\n");
    text.append(object, Mark::Quoted);
    if (!is_llama) text.append("\n").append(format.closer);
  }
  return text;
}

}  // namespace gannet
