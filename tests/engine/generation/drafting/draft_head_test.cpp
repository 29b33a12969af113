#include <gmock/gmock.h>

#include <cmath>

#include "engine/chat/conversation.h"
#include "engine/generation/drafting/model_drafter.h"
#include "engine/placement/fit.h"
#include "kernels/devices.h"
#include "kernels/operands.h"
#include "tests/models/hooked_device.h"
#include "tests/support/file_forms.h"
#include "tests/support/head_drafts.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;

std::unique_ptr<Device> cpu() { return open_device("CPU", {.threads = 1}); }

// So long a step, and so cheap a row, that every draft pays.
StepCosts free_rows() {
  StepCosts costs;
  for (int i = 0; i < 50 * small_step_rows; ++i) costs.record(1 + i % small_step_rows, 1e6);
  return costs;
}

// The head's real drafter, but for the clock.
class EagerDrafter : public ModelDrafter {
 public:
  explicit EagerDrafter(Session& session)
      : ModelDrafter(make_head_source(*session.head()),
                     {.vocabulary_size = INT_MAX, .bytes_per_token = SIZE_MAX}) {}

  double promise(const DraftRequest& request) override {
    return ModelDrafter::promise(own(request));
  }
  std::vector<Token> propose(const DraftRequest& request) override {
    return ModelDrafter::propose(own(request));
  }

 private:
  DraftRequest own(const DraftRequest& r) const {
    return {r.text, r.place, std::min(r.most, 3), costs_};
  }

  const StepCosts costs_ = free_rows();
};

class Head : public testing::TestWithParam<std::string> {
 protected:
  std::span<const Token> first(int count) const { return std::span(tokens).first(count); }
  std::vector<float> cold_drafts(int length) const {
    Session session(*model, {});
    finish(session, first(length));
    return draft_logits(session, tokens[length]);
  }

  const TinyModel tiny{{.architecture = GetParam(), .has_head = true}};
  const ModelFile file{tiny};
  HookedDevice device;
  const std::unique_ptr<Model> model = file.load_with_head(device);
  const std::vector<Token> tokens = some_tokens(61);
};

// A line of head_drafts.txt, after the name.
void expect_pinned_round(Session& session, std::istream& line) {
  int accepted = 0;
  std::vector<Token> step(1);
  line >> accepted >> step[0];
  DraftHead& head = *session.head();
  for (Token expected = 0; line >> expected; step.push_back(expected)) {
    ASSERT_TRUE(step.size() == 1 ? head.start_drafts(step[0]) : head.extend_drafts(step.back()));
    const std::span<float> logits = head.logits().row(0);
    EXPECT_EQ(std::ranges::max_element(logits) - logits.begin(), expected);
    for (const float logit : logits.first(4)) {
      float pinned = NAN;
      line >> pinned;
      EXPECT_NEAR(logit, pinned, 1e-4);
    }
  }
  ASSERT_EQ(step.size(), 4);
  session.evaluate_drafts(step);
  session.sequence().take_back(3 - accepted);
}

TEST_P(Head, DraftsAsNumpyDoes) {
  if (const char* folder = std::getenv("GANNET_KEEP_MODELS")) {
    tiny.write(fmt::format("{}/{}.gguf", folder, GetParam()));
  }
  const auto real = cpu();
  for (Device* on : std::initializer_list<Device*>{&device, real.get()}) {
    const auto loaded = file.load_with_head(*on);
    Session session(*loaded, {.key_cache = Format::F32, .value_cache = Format::F32});
    const std::string_view prompt = "A gannet folds its wings";
    session.evaluate(std::vector<Token>(prompt.begin(), prompt.end()));
    std::istringstream pinned(read_file("tests/engine/generation/drafting/head_drafts.txt"));
    int rounds = 0;
    for (std::string name, rest; pinned >> name && std::getline(pinned, rest);) {
      if (name != GetParam()) continue;
      SCOPED_TRACE(fmt::format("{}, round {}", on->info().name, ++rounds));
      std::istringstream line(rest);
      expect_pinned_round(session, line);
    }
    EXPECT_EQ(rounds, 5);
  }
}

TEST_P(Head, ChangesNoText) {
  const auto real = cpu();
  const ModelFile quantized({.architecture = GetParam(), .format = Format::Q8_0, .has_head = true});
  const auto without = quantized.load(*real), with = quantized.load_with_head(*real);
  Session plain(*without, {}), drafting(*with, {});
  Speculation speculation;
  speculation.drafters.push_back(std::make_unique<EagerDrafter>(drafting));
  const Tokenizer tokenizer(quantized.file().metadata());
  const ChatTemplate chat_template(tokenizer, TinyOptions().chat_template, "template");
  Conversation plain_chat({without->info(), tokenizer, plain}, chat_template, {});
  Conversation drafting_chat({with->info(), tokenizer, drafting, &speculation}, chat_template, {});
  for (const float temperature : {0.0f, 0.8f}) {
    // Among three letters, even a random head is often right. The penalty keeps them all in use.
    const ReplySettings settings{.sampling = {.seed = 1,
                                              .biases = {{'a', 20}, {'b', 20}, {'c', 20}},
                                              .temperature = temperature,
                                              .frequency_penalty = 0.3f},
                                 .max_tokens = 120};
    const Reply reply = drafting_chat.ask("Go on", settings, {});
    EXPECT_EQ(reply.text, plain_chat.ask("Go on", settings, {}).text);
    EXPECT_GT(reply.accepted_tokens, 10);
    EXPECT_GT(reply.drafted_tokens - reply.accepted_tokens, 10);
  }
}

TEST_P(Head, DraftsAlikeHoweverTheTextCame) {
  EXPECT_EQ(converse_with_head(*model), cold_drafts(60));
}

TEST_P(Head, GoesBackToAMark) {
  Session session(*model, {});
  finish(session, first(9));
  session.snapshot();
  session.evaluate(some_tokens(30, 2));
  session.rewind(9);
  finish(session, first(12));
  EXPECT_EQ(draft_logits(session, tokens[12]), cold_drafts(12));
  session.rewind(0);
  finish(session, first(5));
  EXPECT_EQ(draft_logits(session, tokens[5]), cold_drafts(5));
}

TEST_P(Head, GoesOnAfterACancelledPrompt) {
  Session session(*model, {.batch = 20});
  std::atomic<bool> cancel = false;
  device.on_run = [&](Plan& plan, const Step& step) {
    const bool stops = step.cancel != nullptr && step.segments[0].position == 20;
    return plan.run(step) && !stops;  // With the hidden states written over.
  };
  EXPECT_FALSE(session.evaluate(first(60), 1, &cancel));
  finish(session, first(60));
  EXPECT_EQ(draft_logits(session, tokens[60]), cold_drafts(60));
}

TEST_P(Head, IsSavedWithTheSessionWhichLoadsWithOrWithoutIt) {
  const auto headless = file.load(device);
  const auto saved_by = [&](const Model& saver) {
    Session session(saver, {});
    finish(session, first(30));
    speculate(session, first(33), 2);
    std::ostringstream saved;
    session.save(saved);
    return saved.str();
  };
  for (const Model* saver : {model.get(), headless.get()}) {
    for (const Model* loader : {model.get(), headless.get()}) {
      Session session(*loader, {});
      std::istringstream saved(saved_by(*saver));
      ASSERT_TRUE(session.load(saved));
      EXPECT_EQ(finish(session, first(40)), logits_of(*headless, first(40)));
      if (loader->head() == nullptr) continue;
      EXPECT_EQ(draft_logits(session, tokens[40]) == cold_drafts(40), saver == loader);
    }
  }
  std::string bytes = saved_by(*model);
  bytes[bytes.size() - 20] ^= 1;
  std::istringstream damaged(bytes);
  Session session(*model, {});
  EXPECT_THAT(error_of([&] { session.load(damaged); }), HasSubstr("damaged"));
  EXPECT_TRUE(session.tokens().empty());
}

TEST_P(Head, DraftsAlikeFromItsOwnFile) {
  TinyModel rest = tiny;
  const ModelFile head(split_off_head(rest)), bare(rest);
  const Model joined(read_blueprint(bare.file(), &head.file()), {&device}, {});
  EXPECT_EQ(converse_with_head(joined), cold_drafts(60));
}

TEST_P(Head, DraftsAlikeOverPlacedLayers) {
  const auto a = cpu(), b = cpu(), c = cpu();
  const std::vector<float> expected = converse_with_head(*file.load_with_head(*a));
  const std::vector<float> logits = converse(*file.load(*a));
  const int layers = model->info().layers;
  for (const Placement& placement : {Placement{0, std::vector(layers, 1), 2},
                                     Placement{2, std::vector(layers, 0), 0, layers, 2}}) {
    const Model placed(file.blueprint_with_head(), {a.get(), b.get(), c.get()}, placement);
    EXPECT_EQ(converse_with_head(placed), expected);
    EXPECT_EQ(converse(placed), logits);
  }
}

TEST_P(Head, IsBudgetedAndMovesNoLayer) {
  const auto gpu = cpu(), host = cpu();
  const DeviceChoice choice{{gpu.get(), host.get()}, 1, 1};
  const Fit without = fit(read_blueprint(file.file()), choice, {}, {});
  const Blueprint blueprint = file.blueprint_with_head();
  const Fit with = fit(blueprint, choice, {}, {});
  EXPECT_TRUE(with.has_head);
  EXPECT_GT(with.bytes[0], without.bytes[0] + blueprint.head->info.weight_bytes / 2);
  const Fit tight = fit(blueprint, choice, {}, {.cap = with.bytes[0] - 1});
  EXPECT_FALSE(tight.has_head);
  EXPECT_EQ(tight.bytes, without.bytes);
}

INSTANTIATE_TEST_SUITE_P(Each, Head, testing::ValuesIn(head_architectures),
                         [](const auto& each) { return each.param; });

const TinyOptions qwen35{.architecture = "qwen35", .has_head = true};

std::vector<const Weight*> weights_of(std::span<const Command> commands) {
  std::vector<const Weight*> all;
  for (Command command : commands) {
    for (const Weight** weight : operands(command).weights) all.push_back(*weight);
  }
  return all;
}

TEST(DraftHead, SharesTheModelsTableAndOutputMatrix) {
  HookedDevice device;
  const auto model = ModelFile(qwen35).load_with_head(device);
  const auto own = weights_of(model->graph().commands());
  const auto heads = weights_of(model->head()->graph().commands());
  EXPECT_EQ(heads.front(), own.front());
  EXPECT_EQ(heads.back(), own.back());
}

TEST(DraftHead, ReadsAPromptForItsKeysAndValuesAlone) {
  HookedDevice device;
  const auto model = ModelFile(qwen35).load_with_head(device);
  std::vector<Command> last;
  device.on_compile = [&](std::vector<Command>& commands) { last = commands; };
  logits_of(*model, some_tokens(40));
  EXPECT_EQ(weights_of(last).size(), 4);  // The table, eh_proj, attn_k and attn_v.
}

TEST(DraftHead, TakesOneRunADraftAndNoNewPlansOnceWarm) {
  HookedDevice device;
  const auto model = ModelFile(qwen35).load_with_head(device);
  Session session(*model, {});
  const std::vector<Token> all = some_tokens(200);
  finish(session, std::span(all).first(20));
  const auto rounds = [&] {
    for (int kept = 1; kept <= 6; ++kept) {
      const size_t length = session.tokens().size();
      draft_logits(session, all[length]);
      speculate(session, std::span(all).first(length + kept), kept % 2);
    }
  };
  for (int i = 0; i < 3; ++i) rounds();
  int runs = 0;
  device.on_run = [&](Plan& plan, const Step& step) { return ++runs, plan.run(step); };
  device.on_compile = [](std::vector<Command>&) { ADD_FAILURE() << "a new plan"; };
  device.on_allocate = [] { ADD_FAILURE() << "a new buffer"; };
  rounds();
  EXPECT_EQ(runs, 6 * (2 + 1));
}

TEST(DraftHead, StopsDraftingIfItIsDamagedAndTheModelGoesOn) {
  TinyModel tiny(qwen35);
  tiny.set_values("blk.3.nextn.enorm.weight", {128}, std::vector(128, NAN));
  HookedDevice device;
  const ModelFile file(tiny);
  const auto model = file.load_with_head(device);
  Session session(*model, {});
  finish(session, some_tokens(20));
  EXPECT_FALSE(session.head()->start_drafts(1));
  EXPECT_TRUE(session.head()->is_damaged());
  EXPECT_EQ(finish(session, some_tokens(22)), logits_of(*file.load(device), some_tokens(22)));
}

TEST(DraftHead, MustBeTheModels) {
  const ModelFile own({.architecture = "qwen35"}), plain({.architecture = "qwen3"});
  const auto error_with = [](const ModelFile& model, const TinyOptions& options) {
    return error_of([&] { read_blueprint(model.file(), &ModelFile(options).file()); });
  };
  EXPECT_THAT(error_with(own, {.architecture = "qwen35moe", .has_head = true}),
              HasSubstr("the draft head is for qwen35moe, not qwen35"));
  EXPECT_THAT(error_with(own, {.architecture = "qwen35", .has_head = true, .extra_tokens = 1}),
              HasSubstr("another vocabulary"));
  EXPECT_THAT(error_with(own, {.architecture = "qwen35", .format = Format::Q4_K, .has_head = true}),
              HasSubstr("has the shape [256], not [128]"));
  EXPECT_THAT(error_with(plain, qwen35), HasSubstr("no draft head for qwen3"));
}

}  // namespace
}  // namespace gannet::test
