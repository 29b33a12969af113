#include <gmock/gmock.h>

#include <cmath>

#include "engine/generation/drafting/model_drafter.h"
#include "engine/generation/scheduling/scheduler.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

using enum SamplerFilter;

const TinyOptions wide{.architecture = "qwen3", .format = Format::F16, .extra_tokens = 8000};

bool is_shortlist(const Command& command) { return std::holds_alternative<Shortlist>(command); }

// It counts the whole rows of logits that come to the host.
class WatchedDevice : public HookedDevice {
 public:
  explicit WatchedDevice(bool shortlists) {
    accepts = [=](const Command& command) { return shortlists || !is_shortlist(command); };
  }
  void read(const Buffer& from, size_t at, std::span<std::byte> to) override {
    rows_read += int(to.size() == sizeof(float) * (TinyModel::vocabulary_size + wide.extra_tokens));
    HookedDevice::read(from, at, to);
  }

  int rows_read = 0;
};

struct Writer {
  Writer(const ModelFile& file, bool shortlists)
      : device(shortlists), model(file.load(device)), tokenizer(file.file().metadata()) {}

  std::vector<Token> write(const ReplySettings& settings, Speculation* speculation = nullptr) {
    device.rows_read = 0;
    reply = complete({model->info(), tokenizer, session, speculation}, "Hi hi", settings, {});
    return {session.tokens().begin(), session.tokens().end()};
  }

  WatchedDevice device;
  std::unique_ptr<Model> model;
  Tokenizer tokenizer;
  Session session{*model, {}};
  Reply reply;
};

class Shortlists : public testing::Test {
 protected:
  static constexpr int length = 12;

  // Returns how many whole rows it took.
  int expect_same_text(SamplerSettings sampling, const std::string& grammar = "") {
    sampling.seed = ++seed_;
    const ReplySettings settings{
        .sampling = sampling, .max_tokens = length, .grammar = grammar, .ignore_end = true};
    EXPECT_EQ(listed.write(settings), whole.write(settings)) << "chain " << seed_;
    return listed.device.rows_read;
  }

  const ModelFile file{wide};
  Writer listed{file, true}, whole{file, false};

 private:
  int seed_ = 0;
};

TEST_F(Shortlists, AreAllThatUsualChainsRead) {
  for (const SamplerSettings& chain : std::vector<SamplerSettings>{
           {},
           {.temperature = 0},
           {.temperature = 0, .top_k = 0},
           {.dynamic_range = 0.5f,
           .typical_p = 0.8f,
           .xtc_probability = 0.5f,
           .xtc_threshold = 0.02f},
           {.top_k = 20, .repeat_penalty = 1.3f, .presence_penalty = 1.5f, .dry_multiplier = 1},
           {.filters = {TopK, Penalties, TopNSigma, Temperature},
           .top_n_sigma = 1,
           .repeat_penalty = 2},
           {.biases = {{5, -3}, {6, -INFINITY}}}}) {
    EXPECT_EQ(expect_same_text(chain), 0);
  }
  EXPECT_EQ(whole.device.rows_read, length);
}

TEST_F(Shortlists, GiveWayToTheRowWhereTheyProveNothing) {
  EXPECT_GT(expect_same_text({.biases = {{5, 4}}}), 0);
  EXPECT_GT(expect_same_text({.presence_penalty = -5}), 0);
  EXPECT_GT(expect_same_text({.top_k = 256}), 0);
  EXPECT_GT(expect_same_text({}, "root ::= [a-c]+"), 0);
}

TEST_F(Shortlists, AreNotMadeForAChainThatCannotUseThem) {
  listed.device.on_compile = [](std::vector<Command>& commands) {
    EXPECT_TRUE(std::ranges::none_of(commands, is_shortlist));
  };
  expect_same_text({.top_k = 0});
  expect_same_text({.top_k = 1000});
  expect_same_text({.top_n_sigma = 2});
  expect_same_text({.filters = {Temperature, TopK}});
}

TEST_F(Shortlists, ServeDraftsAndTheRowsThatVerifyThem) {
  ModelInfo target = listed.model->info();
  target.bytes_per_token *= 1000;
  Speculation speculation;
  speculation.drafters.push_back(
      std::make_unique<ModelDrafter>(make_model_source(file.load(listed.device), {}), target));
  const ReplySettings settings{.sampling = {.seed = 1}, .max_tokens = 30, .ignore_end = true};
  EXPECT_EQ(listed.write(settings, &speculation), whole.write(settings));
  EXPECT_GT(listed.reply.accepted_tokens, 0);
  EXPECT_EQ(listed.reply.accepted_tokens, listed.reply.drafted_tokens);
  EXPECT_EQ(listed.device.rows_read, 0);
}

TEST_F(Shortlists, LeaveTheRowsToBeRead) {
  listed.session.want_shortlists(true);
  EXPECT_EQ(finish(listed.session, some_tokens(9), 3), finish(whole.session, some_tokens(9), 3));
  EXPECT_EQ(listed.session.logit_row(2).shortlist().size(), Shortlist::width);
}

TEST_F(Shortlists, ShowALogitThatIsNotFinite) {
  TinyModel tiny(wide);
  std::vector<float> bias(TinyModel::vocabulary_size + wide.extra_tokens);
  bias[4321] = NAN;
  tiny.set_values("output.bias", {int64_t(bias.size())}, bias);
  const ModelFile damaged_file(tiny);
  Writer damaged(damaged_file, true);
  EXPECT_THAT(error_of([&] { damaged.write({}); }), testing::HasSubstr("logits are not finite"));
  EXPECT_EQ(damaged.device.rows_read, 0);
}

// The logits are few values with many ties, and the edits land on the greatest as often as not.
TEST(ShortlistSampling, GivesTheWholeRowsTokenWhateverTheEdits) {
  constexpr int width = 2 * Shortlist::width;
  WatchedDevice device(true);
  const std::shared_ptr<Buffer> row = device.allocate(sizeof(float) * width, {});
  const auto mailbox = device.allocate(sizeof(float) * Shortlist::width, {});
  const View input{row.get(), 0, 1, width, width};
  const Command command =
      Shortlist{input, {mailbox.get(), 0, 1, Shortlist::width, Shortlist::width}};
  const auto plan = device.compile({&command, 1}, {});
  const Token any = 0;
  const Segment segment{.rows = 1};
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<float> values = random.values(width, -4, 4);
    std::vector<Token> history;
    for (int i = 0; i < 30; ++i) {
      history.push_back(random.below(3) + Shortlist::hands * random.below(trial % 2 == 0 ? 3 : 6));
      if (i % 2 == 0) values[history.back()] = random.between(3, 6);
    }
    for (float& value : values) value = trial % 3 == 0 ? std::round(value * 64) / 64 : value;
    device.write(*row, 0, std::as_bytes(std::span(values)));
    plan->run({{&any, 1}, {&segment, 1}});
    Logits logits(device, input);
    logits.add_shortlists(*mailbox, 1, row);
    Sampler sampler({.seed = trial,
                     .biases = {{history[1], random.between(-3, 3)}, {history[3], -1}},
                     .temperature = float(random.below(3)),
                     .top_k = 1 + random.below(8),
                     .repeat_penalty = random.between(0.8f, 1.3f),
                     .frequency_penalty = random.between(-0.1f, 0.3f)},
                    width);
    ASSERT_EQ(sampler.sample(LogitRow{logits}, history, 0), sampler.sample(values, history, 0))
        << trial;
  }
}

}  // namespace
}  // namespace gannet::test
