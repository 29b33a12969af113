#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "engine/chat/saved_chat.h"
#include "engine/text/grammar/schema_check.h"
#include "engine/text/tools/call_grammar.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using Json = nlohmann::json;
using Syntax = CallFormat::Syntax;
using testing::HasSubstr;

const ToolUse some_tools{{
    {"find", "Finds birds", R"({"type": "object", "required": ["name", "count"], "properties": {
        "count": {"type": "integer", "minimum": 1, "maximum": 9},
        "diving": {"type": "boolean"},
        "kind": {"type": "string", "enum": ["sea", "12"]},
        "name": {"type": "string"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "place": {"$ref": "#/$defs/place"}},
        "$defs": {"place": {"type": "object", "required": ["tags"], "properties": {
            "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 2}}}}})"},
    {"many", "",
     R"({"type": "object", "required": ["c"], "properties": {"a": {"type": "number"}, "b": {"type": "number"}, "c": {"type": "string"},
        "d": {"type": "number"}, "e": {"type": "number"}, "f": {"type": "number"}, "g": {"type": "number"}}})"},
    {"rest", "", R"({"type": "object", "properties": {}})"},
}};

const std::vector<ToolCall> some_calls = {
    {"call_1", "find",
     R"({"count":2,"diving":true,"kind":"12","name":"a \"b\" </tool_call>\né","note":"42","place":{"tags":["x"]}})"},
    {"call_2", "rest", "{}"}};

// An answer as the reader sorts it, when it comes in pieces of `step` bytes.
struct Sorted {
  Sorted(const CallFormat& format, std::string_view answer, size_t step = 1) {
    const CallRules rules{format, some_tools.tools};
    CallReader reader(
        rules, [&](std::string_view part) { text += part; },
        [&](const ToolCall& call) {
          calls.push_back({call.name, Json::parse(call.arguments)});
        });
    for (size_t at = 0; at < answer.size(); at += step) reader.feed(answer.substr(at, step));
    reader.finish();
  }

  std::string text;
  Json calls = Json::array();  // Each a name and its arguments.
};

struct Family {
  std::string name;
  std::string file;    // The publisher's template.
  std::string marker;  // What shows a template to be of this family.
  Syntax syntax;
};

class Calls : public testing::TestWithParam<Family> {
 protected:
  bool grammar_takes(std::string_view text, const ToolUse& use = some_tools) {
    Constraint constraint(tokenizer, call_grammar(format, use, tokenizer));
    return constraint.accept_text(text) && constraint.allows(tokenizer.end_tokens().front());
  }

  const ModelFile file{TinyOptions()};
  const Tokenizer tokenizer{file.file().metadata()};
  const CallFormat format = find_call_format("tools " + GetParam().marker);
};

// What the publisher's template writes for past calls is what its model was trained to write.
TEST_P(Calls, WhatTheTemplateWritesFitsTheGrammarAndReadsBack) {
  const std::string path = "../shared/data/templates/" + GetParam().file;
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is absent";
  const ChatTemplate chat_template(tokenizer, read_file(path), path);
  ASSERT_EQ(chat_template.call_format().syntax, GetParam().syntax);
  const size_t count = format.closer.empty() ? 1 : 2;
  const std::vector<Message> messages = {
      {"user", "Look"},
      {"assistant", "", "", {some_calls.begin(), some_calls.begin() + ptrdiff_t(count)}},
      {.role = "tool", .content = "A gannet", .call_id = "call_1"}};
  const auto device = open_reference_device();
  const auto model = file.load(*device);
  Session session(*model, {});
  const MarkedText prompt =
      Prompter({model->info(), tokenizer, session}, chat_template, {}, some_tools).render(messages);
  EXPECT_THAT(prompt.bytes(), testing::AllOf(HasSubstr("Finds birds"), HasSubstr("A gannet")));

  const std::string_view reply =
      std::string_view(prompt.bytes()).substr(prompt.bytes().rfind("Look"));
  const size_t start = reply.find(format.opener);
  const size_t end = count == 1 ? reply.find("<|eot_id|>", start)
                                : reply.rfind(format.closer) + format.closer.size();
  const std::string_view calls = reply.substr(start, end - start);
  EXPECT_TRUE(grammar_takes(calls)) << calls;
  EXPECT_TRUE(
      prompt.any_quoted(prompt.bytes().find("</tool_call>", prompt.bytes().rfind("Look")), 1));
  Json expected = Json::array();
  for (size_t i = 0; i < count; ++i)
    expected.push_back({some_calls[i].name, Json::parse(some_calls[i].arguments)});
  for (const size_t step : {1, 7, 1000}) {
    const Sorted sorted(format, calls, step);
    EXPECT_EQ(sorted.calls, expected) << calls;
    EXPECT_EQ(sorted.text, "");
  }
  ToolUse narrower = some_tools;
  narrower.only = "many";
  EXPECT_FALSE(grammar_takes(calls, narrower));
}

TEST_P(Calls, WhateverTheGrammarAllowsIsACallThatFitsItsSchema) {
  ASSERT_EQ(format.syntax, GetParam().syntax);
  std::vector<std::string> pieces = {"\n", "</parameter>", "</arg_value>",
                                     std::string(gemma_quote)};
  for (char byte = ' '; byte <= '~'; ++byte) pieces.emplace_back(1, byte);
  Constraint constraint(tokenizer, call_grammar(format, some_tools, tokenizer));
  Random random;
  for (int walk = 0; walk < 60; ++walk, constraint.reset()) {
    std::string text;
    while (!constraint.allows(tokenizer.end_tokens().front())) {
      const std::string& piece = pieces[random.below(int(pieces.size()))];
      if (constraint.accept_text(piece)) text += piece;
    }
    const Sorted sorted(format, text);
    ASSERT_FALSE(sorted.calls.empty()) << text;
    for (const Json& call : sorted.calls) {
      const Tool& tool =
          *std::ranges::find(some_tools.tools, call[0].get<std::string>(), &Tool::name);
      EXPECT_EQ(find_schema_violation(tool.parameters, call[1].dump()), std::nullopt) << text;
    }
  }
}

TEST_P(Calls, ASchemaThatNoGrammarHoldsLoosensItsToolAlone) {
  ToolUse use = some_tools;
  use.tools.push_back({"odd", "", R"({"properties": {"a": {"$ref": "https://example.com/a"}}})"});
  EXPECT_THAT(call_grammar(format, use, tokenizer),
              testing::AllOf(HasSubstr("odd"), HasSubstr("sea")));
}

INSTANTIATE_TEST_SUITE_P(
    Families, Calls,
    testing::Values(Family{"qwen25", "Qwen-Qwen2.5-7B-Instruct.jinja", "", Syntax::Json},
                    Family{"qwen3", "Qwen-Qwen3-0.6B.jinja", "<tool_call>", Syntax::Json},
                    Family{"qwen35", "Qwen3.5-4B.jinja", "<function= <parameter=", Syntax::Xml},
                    Family{"lfm2", "LFM2-8B-A1B.jinja", "List of tools: ", Syntax::Python},
                    Family{"lfm25", "LFM2.5-Instruct.jinja", "<|tool_call_start|>", Syntax::Python},
                    Family{"llama3", "meta-llama-Llama-3.2-3B-Instruct.jinja",
                           "<|start_header_id|>", Syntax::Llama},
                    Family{"gemma4", "google-gemma-4-31B-it.jinja", "<|tool_call>", Syntax::Gemma},
                    Family{"glm", "GLM-4.7-Flash.jinja", "<arg_key>", Syntax::Glm}),
    [](const auto& test) { return test.param.name; });

TEST(CallReader, KeepsTextAroundCallsAndWhatIsNoCall) {
  const std::string call = R"(<tool_call>{"arguments": {}, "name": "rest"}</tool_call>)";
  const Sorted around({}, "Let me see.\n\n" + call + "\n" + call + "\n");
  EXPECT_EQ(around.text, "Let me see.");
  EXPECT_EQ(around.calls.size(), 2);
  for (const std::string text : {"a <tool b \n", R"(<tool_call>{"name": "other"}</tool_call>)",
                                 R"(So <tool_call>{"name": "re)"}) {
    EXPECT_EQ(Sorted({}, text).text, text);
  }
  const std::string sample = R"(Write {"name": "rest", "parameters": {}})";
  EXPECT_EQ(Sorted(find_call_format("tools <|start_header_id|>"), sample).text, sample);
}

TEST(CallReader, TakesPythonsLiterals) {
  const Sorted sorted(
      find_call_format("List of tools: "),
      R"(<|tool_call_start|>[find(name='it\'s "x"', note=None, place={'tags': [False, -1.5]})]<|tool_call_end|>)");
  EXPECT_EQ(
      sorted.calls,
      Json::parse(
          R"([["find", {"name": "it's \"x\"", "note": null, "place": {"tags": [false, -1.5]}}]])"));
}

TEST(SavedChat, CarriesToolsCallsAndResultsAsVersion2) {
  SavedChat chat{.transcript = {.messages = {{"user", "Look"}}}};
  EXPECT_EQ(Json::parse(format_saved_chat(chat))["version"], 1);
  chat.transcript.tools = some_tools;
  chat.transcript.messages.push_back({"assistant", "", "Hm", some_calls});
  chat.transcript.messages.push_back({.role = "tool", .content = "A gannet", .call_id = "call_1"});
  const std::string text = format_saved_chat(chat);
  EXPECT_EQ(Json::parse(text)["version"], 2);
  const SavedChat read = parse_saved_chat(text, "chat.json");
  EXPECT_EQ(read.transcript.messages, chat.transcript.messages);
  EXPECT_EQ(Json::parse(read.transcript.tools.tools.at(0).parameters),
            Json::parse(some_tools.tools[0].parameters));
  EXPECT_EQ(format_saved_chat(read), text);
}

}  // namespace
}  // namespace gannet::test
