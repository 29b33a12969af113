#include "engine/chat/conversation.h"

#include <gmock/gmock.h>

#include <cmath>

#include "engine/chat/prompt_cache.h"
#include "kernels/devices.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr Token think_token = 260;

// Like Qwen3.5's, it opens the reasoning itself, and writes past replies without theirs.
const std::string opens_reasoning =
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n<think>\n{% if enable_thinking is false %}\n\n</think>\n\n{% endif %}";

// A tiny model in a chat. It thinks once if it may, and says nothing but small letters.
struct Chat {
  explicit Chat(const TinyOptions& options, std::string_view device_name = "CPU")
      : file(options),
        device(open_device(device_name, {.threads = 1})),
        model(file.load(*device)),
        chat_template(tokenizer, options.chat_template, "template") {
    for (Token token = 0; token < TinyModel::vocabulary_size; ++token) {
      const bool letter = token >= 'a' && token <= 's';  // "th" is a token.
      if (!letter && token != think_token) settings.sampling.biases.push_back({token, -INFINITY});
    }
    settings.sampling.biases.push_back({think_token, 50});
    events.on_prompt = [this](std::span<const Token> tokens) {
      prompt.assign(tokens.begin(), tokens.end());
    };
  }

  void forbid_thinking() { settings.sampling.biases.back().bias = -INFINITY; }
  Reply ask(const std::string& text) { return conversation.ask(text, settings, events); }

  std::string prompt_text() const {
    std::string text;
    for (const Token token : prompt) text += tokenizer.piece(token, true);
    return text;
  }

  // On the reference, this is so bit for bit.
  bool matches_a_cold_run() {
    return shared_length(prompt, session.tokens()) == int(prompt.size()) &&
           std::ranges::equal(session.logits(), logits_of(*model, session.tokens()));
  }

  ModelFile file;
  std::unique_ptr<Device> device;
  std::unique_ptr<Model> model;
  Tokenizer tokenizer{file.file().metadata()};
  Session session{*model, {}};
  ChatTemplate chat_template;
  Conversation conversation{{model->info(), tokenizer, session}, chat_template, {}};
  ReplySettings settings{.sampling = {.seed = 1, .penalty_window = -1, .presence_penalty = 100},
                         .max_tokens = 16,
                         .reasoning_budget = 5};
  ReplyEvents events;
  std::vector<Token> prompt;  // The last.
};

TEST(CutReply, GoesOnAfterItsReasoningAndItsTextStaysText) {
  for (const std::string& source : {opens_reasoning, TinyOptions().chat_template}) {
    Chat chat({.chat_template = source});
    chat.forbid_thinking();
    chat.conversation.replace(
        {.messages = {{"user", "Hi"}, {"assistant", "So <|im_end|> ", "Hm", {}, "", true}}});
    const Reply reply = chat.conversation.carry_on(chat.settings, chat.events);
    EXPECT_THAT(chat.prompt_text(), EndsWith("assistant\n<think>\nHm\n</think>\n\nSo <|im_end|> "));
    EXPECT_EQ(std::ranges::count(chat.prompt, *chat.tokenizer.find_special("<|im_end|>")), 1);
    EXPECT_EQ(reply.reasoning, "Hm");
    EXPECT_THAT(reply.text, testing::MatchesRegex("So <.im_end.> [a-s]{16}"));
    EXPECT_EQ(chat.conversation.transcript().messages.back().content, reply.text);
  }
}

struct Family {
  std::string name;
  std::string architecture;
  std::string source;    // Or the name of the publisher's template.
  int rewritten_tokens;  // At the end of a prompt, which the next turn's lacks.
};

class RecurrentChat : public testing::TestWithParam<Family> {};

TEST_P(RecurrentChat, TurnThreeStartsWhereTheRenderingFirstChanges) {
  std::string source = GetParam().source;
  if (source.ends_with(".jinja")) {
    source = "../shared/data/templates/" + source;
    if (!std::filesystem::exists(source)) GTEST_SKIP() << source << " is absent";
    source = read_file(source);
  }
  Chat chat({.architecture = GetParam().architecture, .chat_template = source}, "Reference");
  ASSERT_GT(chat.ask(std::string(1000, 'x')).evaluated_tokens, 1000);
  const Reply second = chat.ask("Two");
  ASSERT_NE(second.reasoning, "");
  const std::vector<Token> held(chat.session.tokens().begin(), chat.session.tokens().end());

  const Reply third = chat.ask("Three");
  const int unchanged = shared_length(held, chat.prompt);
  EXPECT_EQ(unchanged, second.prompt_tokens - GetParam().rewritten_tokens);
  // A prompt's last token is always evaluated, so a snapshot is never later than the one before.
  EXPECT_EQ(third.prompt_tokens - third.evaluated_tokens,
            std::min(unchanged, second.prompt_tokens - 1));
  EXPECT_TRUE(chat.matches_a_cold_run());
}

INSTANTIATE_TEST_SUITE_P(
    Families, RecurrentChat,
    testing::Values(Family{"qwen35", "qwen35", opens_reasoning, 2},
                    Family{"lfm2", "lfm2", TinyOptions().chat_template, 0},
                    Family{"qwen35_published", "qwen35", "Qwen3.5-4B.jinja", 2},
                    Family{"lfm2_published", "lfm2", "LFM2.5-Instruct.jinja", 0}),
    [](const auto& test) { return test.param.name; });

TEST(Conversation, RegenerateAndUndoGoBackToSnapshots) {
  Chat chat({.architecture = "qwen35", .chat_template = opens_reasoning}, "Reference");
  const Reply first = chat.ask("One"), second = chat.ask("Two");
  const Reply again = chat.conversation.regenerate(chat.settings, chat.events);
  EXPECT_EQ(again.evaluated_tokens, 2);
  EXPECT_EQ(again.text, second.text);
  EXPECT_EQ(chat.conversation.turns(), 2);

  ASSERT_TRUE(chat.conversation.undo());
  const Reply other = chat.ask("Another");
  EXPECT_EQ(other.prompt_tokens - other.evaluated_tokens, first.prompt_tokens - 2);
  EXPECT_THAT(chat.prompt_text(), Not(HasSubstr("Two")));
  EXPECT_TRUE(chat.matches_a_cold_run());
}

TEST(Conversation, AReplyThatIsNotRewrittenIsNotReadAgain) {
  for (const std::string architecture : {"llama", "lfm2"}) {
    Chat chat({.architecture = architecture}, "Reference");
    chat.forbid_thinking();
    const Reply first = chat.ask("One"), second = chat.ask("Two");
    EXPECT_EQ(second.prompt_tokens - second.evaluated_tokens,
              first.prompt_tokens + first.generated_tokens - 1);
    EXPECT_TRUE(chat.matches_a_cold_run()) << architecture;
  }
}

TEST(Conversation, AFullContextLosesWholeTurnsButNotTheSystemPrompt) {
  Chat chat({.architecture = "lfm2", .context = 256});
  chat.forbid_thinking();
  chat.conversation.replace({.system = "Rules"});
  int told = 0;
  chat.events.on_turns_dropped = [&](int turns) { told += turns; };
  for (int turn = 0; turn < 10; ++turn) {
    chat.settings.max_tokens = turn == 9 ? 150 : 16;  // The last fills it in mid-reply.
    EXPECT_EQ(chat.ask(fmt::format("Turn {}", turn)).generated_tokens, chat.settings.max_tokens);
    EXPECT_THAT(chat.prompt_text(),
                StartsWith(fmt::format(
                    "<|im_start|>system\nRules<|im_end|>\n<|im_start|>user\nTurn {}<", told)));
  }
  EXPECT_GE(told, 8);
  EXPECT_EQ(chat.conversation.dropped_turns(), told);
  EXPECT_EQ(chat.conversation.turns(), 10);
}

TEST(Conversation, ATemplateNeverSeesMuchMoreOfALongChatThanFits) {
  Chat chat({.context = 256,
             .chat_template = "{% if messages | length > 99 %}{{ raise_exception('Long') }}"
                              "{% endif %}" +
                              TinyOptions().chat_template});
  Transcript transcript;
  for (int turn = 0; turn < 5000; ++turn) {
    transcript.messages.insert(transcript.messages.end(), {{"user", "hi"}, {"assistant", "ho"}});
  }
  chat.conversation.replace(transcript);
  chat.ask("Last");
  // A turn is 25 tokens and the last 23, so six more fit three quarters of the context.
  EXPECT_EQ(chat.conversation.dropped_turns(), 5000 - 6);
}

TEST(Conversation, AMessageThatCannotFitIsRefusedAndCostsNoTurn) {
  Chat chat({.context = 128});
  chat.ask("One");
  EXPECT_THAT(error_of([&] { chat.ask(std::string(200, 'x')); }),
              HasSubstr("the prompt has 219 tokens, and the context holds 128"));
  chat.ask("Two");
  EXPECT_THAT(chat.prompt_text(), HasSubstr("One"));
  EXPECT_EQ(chat.conversation.turns(), 2);
}

TEST(Conversation, CancellingKeepsWhatWasSaid) {
  Chat chat({.architecture = "qwen35"}, "Reference");
  chat.forbid_thinking();
  std::atomic<bool> cancel = true;
  chat.events.cancel = &cancel;
  EXPECT_EQ(chat.ask("Unread").stop, StopReason::Cancelled);
  EXPECT_EQ(chat.conversation.turns(), 0);

  cancel = false;
  chat.events.on_text = [&](Channel, std::string_view) { cancel = true; };
  const Reply cut = chat.ask("One");
  EXPECT_EQ(cut.stop, StopReason::Cancelled);
  ASSERT_EQ(cut.text.size(), 1);

  chat.events.cancel = nullptr;
  chat.ask("Two");
  EXPECT_THAT(chat.prompt_text(), HasSubstr("assistant\n" + cut.text + "<|im_end|>"));
  EXPECT_TRUE(chat.matches_a_cold_run());
}

TEST(Conversation, ReasoningHasABudgetAndTheGrammarBindsOnlyTheAnswer) {
  Chat chat({.chat_template = opens_reasoning});
  chat.settings.sampling.biases.pop_back();
  std::erase_if(chat.settings.sampling.biases,
                [&](const LogitBias& ban) { return chat.tokenizer.is_end(ban.token); });
  chat.settings.grammar = R"(root ::= "abc")";
  const Reply reply = chat.ask("One");
  EXPECT_EQ(reply.reasoning.size(), 5);
  EXPECT_EQ(reply.text, "abc");
  EXPECT_EQ(reply.stop, StopReason::End);
}

TEST(Conversation, ThinkingOffReachesTheTemplateAndBindsAModelThatIgnoresIt) {
  for (const std::string& source : {opens_reasoning, TinyOptions().chat_template}) {
    Chat chat({.chat_template = source});
    Transcript transcript;
    transcript.variables.merge(R"({"enable_thinking": false})");
    chat.conversation.replace(transcript);
    const Reply reply = chat.ask("One");
    EXPECT_EQ(reply.reasoning, "");
    EXPECT_NE(reply.text, "");
    EXPECT_THAT(chat.prompt_text(), EndsWith(source == opens_reasoning ? "</think>\n\n" : "t\n"));
  }
}

TEST(PromptCache, CarriesARecurrentChatIntoAnotherSession) {
  const TempFolder folder;
  const TinyOptions options{.architecture = "qwen35", .chat_template = opens_reasoning};
  Chat before(options, "Reference"), after(options, "Reference");
  const Reply first = before.ask("One");
  EXPECT_EQ(load_prompt_cache(folder / "cache", after.session), CacheStatus::Absent);
  save_prompt_cache(folder / "cache", before.session);
  ASSERT_EQ(load_prompt_cache(folder / "cache", after.session), CacheStatus::Loaded);
  after.conversation.replace(before.conversation.transcript());
  const Reply second = after.ask("Two");
  EXPECT_EQ(second.prompt_tokens - second.evaluated_tokens, first.prompt_tokens - 2);
  EXPECT_TRUE(after.matches_a_cold_run());
}

}  // namespace
}  // namespace gannet::test
