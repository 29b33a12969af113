#include "engine/protocols/service.h"
#include "kernels/reference/reference_device.h"
#include "tests/fuzz/targets.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

// The first byte chooses the endpoint.
Seeds request_seeds() {
  const std::string schema =
      R"({"type": "object", "properties": {"a": {"type": "string", "pattern": "^x"}}})";
  return {
      R"(0{"messages": [{"role": "developer", "content": [{"type": "text", "text": "a"}]}, {"role": "assistant", "content": null,
          "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{"}}]}, {"role": "tool", "tool_call_id": "c", "content": "b"}],
          "n": 2, "seed": 1, "stop": ["a"], "logit_bias": {"5": -100}, "logprobs": true, "top_logprobs": 2, "stream": true,
          "tool_choice": "required", "tools": [{"type": "function", "function": {"name": "f", "parameters": )" +
          schema + "}}]}",
      R"(0{"messages": [{"role": "user", "content": "a"}], "chat_template_kwargs": {"enable_thinking": false},
          "response_format": {"type": "json_schema", "json_schema": {"schema": )" +
          schema + "}}}",
      R"(1{"prompt": ["a", [1, 2]], "echo": true, "logprobs": 1, "max_tokens": 0, "temperature": 0.5})",
      R"(2{"input": [[1], [2, 3]], "encoding_format": "base64"})",
      R"(3{"instructions": "a", "reasoning": {"effort": "low"}, "input": [{"role": "user", "content": "a"}, {"type": "reasoning", "summary": []},
          {"type": "custom_tool_call", "call_id": "c", "name": "g", "input": "b"}, {"type": "function_call_output", "call_id": "c", "output": "d"}],
          "tools": [{"type": "custom", "name": "g"}, {"type": "namespace", "name": "n", "tools": [{"type": "function", "name": "f"}]}]})",
      R"(4{"system": "a", "thinking": {"type": "enabled", "budget_tokens": 1}, "tool_choice": {"type": "tool", "name": "f"}, "messages": [
          {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
          {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]}], "tools": [{"name": "f", "input_schema": )" +
          schema + "}]}",
      R"(5{"messages": [{"role": "user", "content": "a"}]})"};
}

// All but the steps: the request is cancelled before its first, and then worded both ways.
void run_request(std::string_view input) {
  static const ModelFile file{TinyOptions()};
  static const auto device = open_reference_device();
  static const auto model = file.load(*device);
  static const Tokenizer tokenizer(file.file().metadata());
  static const ChatTemplate chat_template(tokenizer, TinyOptions().chat_template, "template");
  static Session session(*model, {});
  if (input.empty()) return;
  protocols::Service service({{model->info(), tokenizer, session}, "tiny"},
                             {&chat_template, &chat_template}, {});
  const auto& endpoint = protocols::endpoints[uint8_t(input[0]) % std::size(protocols::endpoints)];
  const auto [query, writer] =
      endpoint.read(Field::parse(input.substr(1), "the request"), service.context());
  const std::vector<Reply> replies(service.submit(query)->replies().size(), {.text = "\xFF"});
  service.scheduler().close();
  service.scheduler().run();
  writer->open(1);
  writer->whole(replies);
  writer->close(replies);
}

// The first byte chooses the syntax.
Seeds call_seeds() {
  return {R"(0<tool_call>{"name": "f", "arguments": {"k": [1, "\u00e9"]}}</tool_call>)",
          R"(1{"name": "f", "parameters": {}})",
          "2<tool_call>\n<function=f>\n<parameter=k>\nv\n</parameter>\n</function>\n</tool_call>",
          "3<tool_call>f<arg_key>k</arg_key><arg_value>1</arg_value></tool_call>",
          R"(4<|tool_call_start|>[f(k='v', n=None)]<|tool_call_end|>)",
          R"(5<|tool_call>call:f{k:<|"|>v<|"|>,n:{a:1}}<tool_call|>)"};
}

void run_calls(std::string_view input) {
  constexpr const char* markers[] = {"",          "<|start_header_id|>", "<function=<parameter=",
                                     "<arg_key>", "<|tool_call_start|>", "<|tool_call>"};
  if (input.empty()) return;
  const CallRules rules{
      find_call_format(std::string("tools") + markers[uint8_t(input[0]) % std::size(markers)]),
      {{"f", "", R"({"properties": {"k": {"type": ["string", "integer"]}}})"}}};
  bool has_call = false;
  CallReader reader(
      rules, [](std::string_view) {}, [&](const ToolCall&) { has_call = true; });
  // As in a reply, it gets only whole characters.
  ReplyParser parser(ReplyParser::Start::Verbatim, {},
                     [&](Channel, std::string_view text) { reader.feed(text); });
  for (size_t at = 1; at < input.size(); at += 3) parser.feed(input.substr(at, 3));
  parser.finish();
  reader.finish();
  if (!has_call) fail("there is no call");
}

}  // namespace

std::vector<FuzzTarget> request_targets() {
  return {{"requests", request_seeds, run_request}, {"calls", call_seeds, run_calls}};
}

}  // namespace gannet::test
