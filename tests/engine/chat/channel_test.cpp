// gpt-oss's channels, with a model that would like to write a given reply.
#include <gmock/gmock.h>

#include "engine/chat/prompter.h"
#include "engine/generation/scheduling/scheduler.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

const std::string reasoning = "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant";
const ToolUse weather{
    {{"weather", "", R"({"properties": {"n": {"const": 3}}, "required": ["n"]})"}}};

TinyModel with_channels() {
  const std::vector<std::string> controls = {"<|start|>", "<|channel|>",   "<|message|>",
                                             "<|end|>",   "<|constrain|>", "<|call|>",
                                             "<|return|>"};
  const std::vector<std::string> words = {"analysis", "final", "commentary", " to"};
  TinyModel model({.extra_tokens = uint32_t(controls.size() + words.size())});
  const ModelFile usual{TinyOptions()};
  const auto spellings = usual.file().metadata().strings("tokenizer.ggml.tokens");
  const auto kinds = usual.file().metadata().integers("tokenizer.ggml.token_type");
  std::vector<std::string> tokens(spellings.begin(), spellings.end());
  std::vector<int32_t> types(kinds.begin(), kinds.end());
  tokens.insert(tokens.end(), controls.begin(), controls.end());
  types.resize(tokens.size(), 3);
  tokens.insert(tokens.end(), words.begin(), words.end());
  types.resize(tokens.size(), 4);
  model.keys.set("tokenizer.ggml.tokens", tokens);
  model.keys.set("tokenizer.ggml.token_type", types);
  return model;
}

class Channels : public testing::Test {
 protected:
  // Each token that it samples is the next of `wish`, and then <|return|>.
  Reply reply(const std::string& wish, const ToolUse& tools = {}, ReplySettings settings = {}) {
    Session session(*model, {});
    const LanguageModel parts{model->info(), tokenizer, session};
    const TemplateVariables variables;
    const Prompter prompter(parts, chat_template, variables, tools);
    settings.max_tokens = 80;
    settings.sampling.seed = 1;
    settings.overrule = [tokens = tokenizer.encode(wish + "<|return|>", {.parse_special = true}),
                         next = size_t{0}](Token) mutable {
      return tokens[std::min(next++, tokens.size() - 1)];
    };
    settings = prompter.adapt(settings);
    const std::vector<Message> messages = {{"user", "Hi"}};
    const auto generation =
        std::make_shared<Generation>(parts, settings, ReplyEvents(),
                                     reply_start(prompter.render(messages), tokenizer, settings));
    generation->begin(prompter.prompt(messages));
    Scheduler scheduler(parts, {});
    scheduler.add({{generation, [](const std::exception_ptr& error) { EXPECT_FALSE(error); }}});
    scheduler.close();
    scheduler.run();
    written.clear();
    for (const Token token : generation->text().last(generation->length())) {
      written += tokenizer.piece(token, true);
    }
    return generation->finish();
  }

  const ModelFile file{with_channels()};
  const Tokenizer tokenizer{file.file().metadata()};
  const std::unique_ptr<Device> device = open_reference_device();
  const std::unique_ptr<Model> model = file.load(*device);
  const ChatTemplate chat_template{
      tokenizer,
      "{# tools tool_calls <|channel|> <|call|> #}{{ messages[0].content }}<|start|>assistant", ""};
  std::string written;
};

TEST_F(Channels, ACutReplyIsTakenUpInItsChannel) {
  Session session(*model, {});
  const LanguageModel parts{model->info(), tokenizer, session};
  Generation generation(parts, {}, {}, reply_start({}, tokenizer, {}));
  EXPECT_EQ(generation.resume("Hm.", "Good").bytes(),
            reasoning + "<|channel|>final<|message|>Good");
  const Reply so_far = generation.finish();
  EXPECT_EQ(so_far.reasoning + "|" + so_far.text, "Hm.|Good");
}

TEST_F(Channels, PartReasoningFromTheAnswer) {
  const Reply both = reply(reasoning + "<|channel|>final<|message|>Good day");
  EXPECT_EQ(std::pair(both.reasoning, both.text),
            std::pair(std::string("Hm."), std::string("Good day")));
  EXPECT_EQ(both.stop, StopReason::End);
  EXPECT_EQ(reply("<|channel|>final<|message|>At once").text, "At once");
}

TEST_F(Channels, ACallIsReadWhereverItsHeaderNamesIt) {
  for (const char* header : {"<|channel|>commentary to=functions.weather <|constrain|>json",
                             " to=functions.weather<|channel|>commentary json",
                             "<|channel|>analysis to=functions.weather"}) {
    const Reply called = reply(reasoning + header + R"(<|message|>{"n":3}<|call|>)", weather);
    ASSERT_EQ(called.calls.size(), 1) << written;
    EXPECT_EQ(called.calls[0].name + called.calls[0].arguments, R"(weather{"n":3})");
    EXPECT_EQ(called.reasoning + called.text, "Hm.");
  }
  const Reply announced = reply(
      "<|channel|>commentary<|message|>Asking.<|end|><|start|>assistant"
      "<|channel|>commentary to=functions.nonsense",
      weather);
  EXPECT_EQ(announced.text, "Asking.");
  EXPECT_EQ(announced.calls.size(), 1) << written;
}

TEST_F(Channels, TheRulesOfAReplyChooseItsChannel) {
  ToolUse required = weather;
  required.choice = ToolUse::Choice::Required;
  EXPECT_EQ(reply(reasoning + "<|channel|>final<|message|>No", required).calls.size(), 1)
      << written;
  EXPECT_EQ(reply(reasoning + "<|channel|>commentaryYes").text, "Yes");
  EXPECT_EQ(
      reply("<|channel|>analysis<|message|>abc<|channel|>analysisDone", {}, {.reasoning_budget = 2})
          .text,
      "Done");
  EXPECT_EQ(written,
            "<|channel|>analysis<|message|>ab<|end|><|start|>assistant<|channel|>final<|message|>"
            "Done<|return|>");
}

TEST_F(Channels, AGrammarBindsTheAnswerAlone) {
  const Reply bound =
      reply(reasoning + "<|channel|>final<|message|>No", {}, {.grammar = R"(root ::= "Yes")"});
  EXPECT_EQ(bound.reasoning + bound.text, "Hm.Yes");
  EXPECT_EQ(bound.fault, "");
}

}  // namespace
}  // namespace gannet::test
