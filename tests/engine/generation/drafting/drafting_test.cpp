#include <gmock/gmock.h>

#include "engine/chat/conversation.h"
#include "engine/generation/drafting/lookup_drafter.h"
#include "engine/generation/drafting/model_drafter.h"
#include "kernels/devices.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// It knows the tokens that will come, and spoils some of its drafts.
class Oracle : public Drafter {
 public:
  explicit Oracle(const std::vector<Token>& whole) : whole_(whole) {}

  void start(const SamplerSettings&) override {}
  void observe(std::span<const Token>) override {}
  double promise(const DraftRequest&) override { return 1; }
  std::vector<Token> propose(const DraftRequest& request) override {
    std::vector<Token> drafts(random_.below(request.most + 1));
    for (size_t i = 0; i < drafts.size(); ++i) {
      const size_t at = request.text.size() + i;
      drafts[i] = at < whole_.size() && random_.below(5) > 0 ? whole_[at] : 7;
    }
    return drafts;
  }

 private:
  const std::vector<Token>& whole_;
  Random random_;
};

// One model in two chats, of which the second speculates.
struct Twins {
  Twins(const TinyOptions& options, Device& device, int context = 0)
      : file(options),
        model(file.load(device)),
        plain(*model, {.context = context}),
        drafting(*model, {.context = context}),
        chat_template(tokenizer, options.chat_template, "template") {
    speculation.drafters.push_back(std::make_unique<Oracle>(plain_tokens));
  }

  // Returns whether the replies and the sessions' tokens are the same.
  bool agree_on(const std::string& question, const ReplySettings& settings) {
    const Reply expected = plain_chat.ask(question, settings, {});
    plain_tokens.assign(plain.tokens().begin(), plain.tokens().end());
    const Reply reply = drafting_chat.ask(question, settings, {});
    accepted += reply.accepted_tokens;
    rejected += reply.drafted_tokens - reply.accepted_tokens;
    return reply.text == expected.text && reply.reasoning == expected.reasoning &&
           reply.stop == expected.stop && std::ranges::equal(drafting.tokens(), plain_tokens);
  }

  ModelFile file;
  std::unique_ptr<Model> model;
  Tokenizer tokenizer{file.file().metadata()};
  Session plain, drafting;
  ChatTemplate chat_template;
  std::vector<Token> plain_tokens;
  Speculation speculation;
  Conversation plain_chat{{model->info(), tokenizer, plain}, chat_template, {}};
  Conversation drafting_chat{{model->info(), tokenizer, drafting, &speculation}, chat_template, {}};
  int accepted = 0, rejected = 0;
};

const ReplySettings seeded{.sampling = {.seed = 1}, .max_tokens = 60, .ignore_end = true};
const ReplySettings greedy{.sampling = {.temperature = 0}, .max_tokens = 60, .ignore_end = true};

std::unique_ptr<Device> cpu() { return open_device("CPU", {.threads = 1}); }

TEST(Speculation, ChangesNoTextOfAnyFamily) {
  const auto device = cpu();
  for (const std::string& architecture : architectures) {
    Twins twins({architecture, Format::Q8_0}, *device);
    EXPECT_TRUE(twins.agree_on("One", seeded)) << architecture;
    EXPECT_TRUE(twins.agree_on("Two", greedy)) << architecture;
    EXPECT_GT(std::min(twins.accepted, twins.rejected), 20) << architecture;
  }
}

TEST(Speculation, WorksWithEverySamplerAndLimit) {
  const auto device = cpu();
  Twins twins({.architecture = "qwen35", .chat_template = TinyOptions().chat_template + "<think>"},
              *device, 300);
  ReplySettings settings = seeded;
  settings.sampling = {.seed = 2,
                       .dynamic_range = 0.3f,
                       .typical_p = 0.9f,
                       .xtc_probability = 0.5f,
                       .repeat_penalty = 1.3f,
                       .dry_multiplier = 1};
  settings.reasoning_budget = 9;
  EXPECT_TRUE(twins.agree_on("Samplers and a budget", settings));
  settings.ignore_end = false;
  settings.grammar = R"(root ::= [a-c]{20} "STOP" [a-c]{20})";
  EXPECT_TRUE(twins.agree_on("A grammar", settings));
  settings.stops = {"ST"};
  EXPECT_TRUE(twins.agree_on("A stop string", settings));
  settings = seeded;
  settings.max_tokens = -1;
  EXPECT_TRUE(twins.agree_on("Until the context is full", settings));
  EXPECT_EQ(twins.drafting.tokens().size(), 300);
  EXPECT_GT(std::min(twins.accepted, twins.rejected), 20);
}

TEST(Speculation, ACancelledReplyLeavesNoDraftBehind) {
  HookedDevice device;
  Twins twins({.architecture = "lfm2"}, device);
  twins.plain_chat.ask("One", seeded, {});
  twins.plain_tokens.assign(twins.plain.tokens().begin(), twins.plain.tokens().end());
  std::atomic<bool> cancel = false;
  device.on_run = [&](Plan& plan, const Step& step) {
    cancel = cancel || (step.segments[0].position > 0 && step.tokens.size() > 4);
    return plan.run(step);
  };
  const Reply reply = twins.drafting_chat.ask("One", seeded, {.cancel = &cancel});
  ASSERT_EQ(reply.stop, StopReason::Cancelled);
  EXPECT_EQ(twins.drafting.tokens().size(), reply.prompt_tokens + reply.generated_tokens - 1);
  const auto longer = std::span(twins.plain_tokens).first(twins.drafting.tokens().size() + 1);
  EXPECT_EQ(finish(twins.drafting, longer), logits_of(*twins.model, longer));
}

// Each spoils what one kind of state goes back by, in the step after one with drafts.
TEST(Speculation, AFaultPlantedInARollbackChangesTheText) {
  const std::pair<const char*, void (*)(Segment&)> faults[] = {
      {"llama", [](Segment& s) { s.position -= 1; }},
      {"lfm2", [](Segment& s) { s.position -= 1; }},
      {"qwen35", [](Segment& s) { s.replay -= 1; }}};
  for (const auto& fault : faults) {
    for (const bool is_planted : {false, true}) {
      HookedDevice device;
      device.on_run = [&](Plan& plan, const Step& step) {
        Segment segment = step.segments[0];
        if (is_planted && segment.replay > 0) fault.second(segment);
        return plan.run({step.tokens, {&segment, 1}});
      };
      EXPECT_EQ(Twins({fault.first}, device).agree_on("One", seeded), !is_planted) << fault.first;
    }
  }
}

// A step takes 1000 s, and each further row adds a share of that.
StepCosts costs_with(double share_a_row) {
  StepCosts costs;
  for (int round = 0; round < 50; ++round) {
    for (int rows = 1; rows <= small_step_rows; ++rows) {
      costs.record(rows, 1000 * (1 + share_a_row * (rows - 1)));
    }
  }
  return costs;
}

TEST(StepCosts, ChoosesTheDraftsThatPay) {
  const std::vector<double> halves(15, 0.5), sure(15, 0.99), slim(15, 0.12);
  // With halves, 2, 3 and 4 drafts give 1.75 / 1.2, 1.875 / 1.3 and 1.9375 / 1.4 tokens a step.
  EXPECT_EQ(costs_with(0.1).choose(halves).drafts, 2);
  EXPECT_NEAR(costs_with(0.1).choose(halves).rate, 1.75 / 1200, 1e-5);
  EXPECT_EQ(costs_with(0.1).choose(sure).drafts, 15);
  EXPECT_EQ(costs_with(0.1).choose(slim).drafts, 0);  // It would gain 2%.
  EXPECT_EQ(costs_with(0.6).choose(halves).drafts, 0);
  EXPECT_EQ(costs_with(0.1).choose(halves, 400).drafts, 0);
}

TEST(StepCosts, PassesOverASlowFirstRunButNotASecond) {
  StepCosts costs;
  costs.record(1, 1);
  const double guess = costs.seconds(4);
  costs.record(4, 100);
  EXPECT_EQ(costs.seconds(4), guess);
  costs.record(4, 100);
  EXPECT_GT(costs.seconds(4), guess);
}

std::vector<Token> drafts_after(Drafter& drafter, std::span<const Token> text, int most,
                                const StepCosts& costs, int place = 0) {
  drafter.observe(text);
  const DraftRequest request{text, place, most, costs};
  return drafter.promise(request) > 0 ? drafter.propose(request) : std::vector<Token>();
}

TEST(LookupDrafter, ProposesWhatFollowedTheLongestMatch) {
  const auto after = [](const std::vector<Token>& text) {
    return drafts_after(*make_lookup_drafter(), text, 3, costs_with(0));
  };
  EXPECT_THAT(after({1, 2, 3, 4, 5, 6, 9, 3, 7, 1, 2, 3}), ElementsAre(4, 5, 6));
  EXPECT_THAT(after({1, 2, 1, 2, 1, 2}), ElementsAre(1, 2, 1));
  EXPECT_THAT(after({1, 2, 3}), ElementsAre());
}

TEST(LookupDrafter, StopsWhereItIsWrongAndStartsAgainWhereItIsRight) {
  const StepCosts costs = costs_with(0.3);
  const auto drafter = make_lookup_drafter();
  std::vector<Token> text;
  const auto drafts_within = [&](std::span<const Token> tokens) {
    size_t count = 0;
    for (const Token token : tokens) {
      text.push_back(token);
      count += drafts_after(*drafter, text, 15, costs).size();
    }
    return count;
  };
  const std::vector<Token> noise = some_tokens(1000);
  drafts_within(std::span(noise).first(500));
  EXPECT_EQ(drafts_within(std::span(noise).last(500)), 0);
  drafts_within(std::span(noise).first(100));
  EXPECT_EQ(drafts_within(std::span(noise).subspan(100, 1)), 15);
}

TEST(ModelDrafter, ACopyOfTheModelDrawsItsVeryTokens) {
  HookedDevice device;
  for (const std::string architecture : {"llama", "qwen35"}) {
    const ModelFile file({architecture});
    const auto model = file.load(device);
    ModelInfo target = model->info();
    target.bytes_per_token *= 1000;
    const auto drafter =
        std::make_unique<ModelDrafter>(make_model_source(file.load(device), {}), target);
    Sampler sampler({.seed = 5}, TinyModel::vocabulary_size);
    drafter->start(sampler.settings());
    std::vector<Token> text = some_tokens(9);
    for (int place = 0; place < 6; place += 2) {
      const std::vector<Token> drafts = drafts_after(*drafter, text, 3, costs_with(0), place);
      ASSERT_EQ(drafts.size(), 3);
      std::vector<float> logits = logits_of(*model, text);
      EXPECT_EQ(drafts[0], sampler.sample(logits, text, place));
      text.push_back(drafts[0]);
      logits = logits_of(*model, text);
      EXPECT_EQ(drafts[1], sampler.sample(logits, text, place + 1));
      text.push_back(7);  // So that it must go back.
    }
  }
}

TEST(ModelDrafter, NeedsTheSameVocabulary) {
  TinyModel other;
  const ModelFile own{other};
  const auto spellings = own.file().metadata().strings("tokenizer.ggml.tokens");
  std::vector<std::string> swapped(spellings.begin(), spellings.end());
  std::swap(swapped['a'], swapped['b']);
  other.keys.set("tokenizer.ggml.tokens", swapped);
  const Tokenizer tokenizer(own.file().metadata());
  check_same_vocabulary(tokenizer, tokenizer);
  EXPECT_THAT(error_of([&] {
                check_same_vocabulary(Tokenizer(ModelFile(other).file().metadata()), tokenizer);
              }),
              HasSubstr("its token 97 is \"b\""));
}

}  // namespace
}  // namespace gannet::test
