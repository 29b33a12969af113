// The planner, the session and the checker, on the reference. Its sums do not depend on how tokens
// are batched or commands fused, so these tests expect equal bits.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "kernels/operands.h"
#include "kernels/reference/definitions.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace {
std::atomic<size_t> allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace gannet::test {
namespace {

// The reference, with hooks to watch it and to plant faults in it.
class HookedDevice : public Device {
 public:
  std::function<bool(const Command&)> accepts = [](const Command&) { return true; };
  std::function<void(std::vector<Command>&)> on_compile = [](std::vector<Command>&) {};
  std::function<bool(Plan&, const Step&)> on_run = [](Plan& plan, const Step& step) {
    return plan.run(step);
  };
  std::function<void()> on_allocate = [] {};

  const DeviceInfo& info() const override { return real_->info(); }
  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override {
    on_allocate();
    return real_->allocate(bytes, reader);
  }
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override {
    return real_->upload(matrix, use);
  }
  void write(Buffer& to, size_t at, std::span<const std::byte> from) override {
    real_->write(to, at, from);
  }
  void read(const Buffer& from, size_t at, std::span<std::byte> to) override {
    real_->read(from, at, to);
  }
  void copy(const Buffer& from, Buffer& to) override { real_->copy(from, to); }
  void clear(Buffer& buffer) override { real_->clear(buffer); }
  bool supports(const Command& command) const override { return accepts(command); }
  std::unique_ptr<Plan> compile(std::span<const Command> commands) override {
    std::vector<Command> own(commands.begin(), commands.end());
    on_compile(own);
    return std::make_unique<HookedPlan>(*this, real_->compile(own));
  }

 private:
  struct HookedPlan : Plan {
    HookedPlan(HookedDevice& owner, std::unique_ptr<Plan> inner)
        : device(owner), plan(std::move(inner)) {}
    bool run(const Step& step) override { return device.on_run(*plan, step); }
    std::vector<KernelTime> profile(const Step& step) override { return plan->profile(step); }

    HookedDevice& device;
    std::unique_ptr<Plan> plan;
  };

  std::unique_ptr<Device> real_ = open_reference_device();
};

struct Tiny {
  explicit Tiny(const std::string& architecture) : file({.architecture = architecture}) {}

  std::vector<float> cold(int length) { return logits_of(*model, first(length)); }
  std::span<const Token> first(int count) const { return std::span(tokens).first(count); }
  std::vector<Command> plan(int count, int outputs, const SessionOptions& options = {}) {
    std::vector<Command> commands;
    device.on_compile = [&](std::vector<Command>& made) { commands = made; };
    Session(*model, options).evaluate(first(count), outputs);
    device.on_compile = [](std::vector<Command>&) {};
    return commands;
  }
  std::string error(const std::function<void()>& action) const {
    const std::string message = error_of(action), prefix = file.file().name() + ": ";
    return message.starts_with(prefix) ? message.substr(prefix.size()) : "unnamed: " + message;
  }

  HookedDevice device;
  ModelFile file;
  std::unique_ptr<Model> model = file.load(device);
  std::vector<Token> tokens = some_tokens(300);
};

TEST(Planner, MakesFiveCommandsALayer) {
  for (const std::string& architecture : plain_architectures) {
    Tiny tiny(architecture);
    EXPECT_EQ(tiny.plan(1, 1).size(), 5 * tiny.model->info().layers + 2) << architecture;
    EXPECT_EQ(tiny.plan(9, 2).size(), 5 * tiny.model->info().layers + 2) << architecture;
  }
}

TEST(Planner, ComputesOnlyTheRowsThatNeedLogitsAfterTheLastLookBack) {
  Tiny tiny("llama");
  std::vector<int> rows;
  for (const Command& command : tiny.plan(9, 2)) rows.push_back(outputs(command)[0].rows);
  EXPECT_EQ(rows, (std::vector{9, 9, 9, 9, 9, 9, 9, 9, 2, 2, 2, 2}));
  EXPECT_EQ(tiny.plan(9, 0).size(), 8);
}

TEST(Planner, ReusesMemory) {
  Tiny tiny("llama");
  Session session(*tiny.model, {});
  session.evaluate(tiny.first(100));
  // The most that is alive at once is 512 floats a token, out of the 1,536 that are written.
  EXPECT_LE(session.memory().activations, 100 * 700 * sizeof(float));
}

TEST(Planner, GivesTheSameAnswerWhicheverFusionsTheDeviceRefuses) {
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    const std::vector<float> unfused = logits_of(*tiny.model, tiny.first(7), {.fuse = false}, 3);
    for (const char* refused : {"nothing", "+norm", "+residual", "+bias", "gated_linear", ", ",
                                "+rope", "+gate", "+conv", "+input_gate"}) {
      tiny.device.accepts = [&](const Command& command) {
        return describe(command).find(refused) == std::string::npos;
      };
      EXPECT_EQ(logits_of(*tiny.model, tiny.first(7), {}, 3), unfused)
          << architecture << " without " << refused;
    }
  }
}

TEST(Session, GivesTheSameAnswerInAnyBatches) {
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    const std::vector<float> whole = logits_of(*tiny.model, tiny.first(20), {}, 9);
    ASSERT_EQ(whole.size(), 9 * TinyModel::vocabulary_size);
    for (const int batch : {1, 7}) {
      EXPECT_EQ(logits_of(*tiny.model, tiny.first(20), {.batch = batch}, 9), whole) << architecture;
    }
  }
}

TEST(Session, GrowsItsCacheAndSurvivesRunningOutOfMemory) {
  Tiny tiny("llama");
  Session session(*tiny.model, {});
  finish(session, tiny.first(200));
  EXPECT_EQ(session.memory().cache, 4 * 256 * 64 * 2);
  int allowed = 2;
  tiny.device.on_allocate = [&] {
    if (allowed-- == 0) throw std::bad_alloc();
  };
  EXPECT_EQ(tiny.error([&] { finish(session, tiny.tokens); }), "not enough memory");
  EXPECT_EQ(finish(session, tiny.tokens), tiny.cold(300));
  EXPECT_EQ(session.memory().cache, 4 * 512 * 64 * 2);
}

TEST(Session, DecodesWithoutAllocating) {
  Tiny tiny("qwen35");
  tiny.device.on_run = [](Plan&, const Step&) { return true; };  // The reference does allocate.
  Session session(*tiny.model, {});
  session.evaluate(tiny.first(20));
  session.evaluate(tiny.first(1));
  const size_t before = allocations;
  for (int i = 0; i < 200; ++i) session.evaluate(tiny.first(1));
  EXPECT_EQ(allocations, before);
}

TEST(Session, RewindsACacheAnywhereAndRecurrentStateToASnapshot) {
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    const bool recurrent = !tiny.model->graph().states().empty();
    Session session(*tiny.model, {});
    for (const int length : {5, 10, 20}) {
      finish(session, tiny.first(length));
      session.snapshot();
    }
    for (const auto& [asked, marked] : {std::pair{15, 10}, {10, 10}, {9, 5}, {4, 0}}) {
      session.evaluate(some_tokens(6, 2));
      session.rewind(asked);
      EXPECT_EQ(session.tokens().size(), recurrent ? marked : asked) << architecture;
      EXPECT_EQ(finish(session, tiny.first(18)), tiny.cold(18)) << architecture;
    }
  }
}

// The ring holds 768 positions, and the window is 9.
TEST(Session, KeepsOnlyAWindowAndGoesBackAsFarAsItCan) {
  Tiny tiny("gemma4");
  tiny.tokens = some_tokens(1700);
  const std::vector<float> expected = logits_of(*tiny.model, tiny.first(830), {.batch = 1024});
  Session session(*tiny.model, {.batch = 300});
  const auto rewound = [&](int length) {
    session.rewind(length);
    return session.tokens().size();
  };
  finish(session, tiny.first(800));
  session.snapshot();
  finish(session, tiny.first(1300));
  EXPECT_EQ(session.memory().recurrent, 0);
  EXPECT_EQ(rewound(820), 820);
  EXPECT_EQ(finish(session, tiny.first(830)), expected);

  finish(session, tiny.first(1700));
  EXPECT_EQ(session.memory().cache, 2 * 2 * 64 * (768 + 1792));
  EXPECT_EQ(session.memory().recurrent, 2 * 2 * 64 * 768);
  EXPECT_EQ(rewound(825), 825);
  std::stringstream saved;
  session.save(saved);
  EXPECT_EQ(finish(session, tiny.first(830)), expected);
  EXPECT_EQ(rewound(100), 0);

  ASSERT_TRUE(session.load(saved));
  EXPECT_EQ(finish(session, tiny.first(830)), expected);
  EXPECT_EQ(rewound(100), 0);
}

TEST(Session, KeepsTheFirstSnapshotAndTheLatest) {
  Tiny tiny("lfm2");
  Session session(*tiny.model, {});
  const size_t one_state = session.memory().recurrent;
  for (int length = 2; length <= 40; length += 2) {
    finish(session, tiny.first(length));
    session.snapshot();
  }
  EXPECT_EQ(session.memory().recurrent, 9 * one_state);
  for (const int length : {38, 36, 34, 2}) {
    session.rewind(length);
    ASSERT_EQ(session.tokens().size(), length);
    EXPECT_EQ(finish(session, tiny.first(length + 1)), tiny.cold(length + 1));
  }
}

TEST(Session, GoesOnRightlyAfterAStepIsCancelledHalfway) {
  for (const std::string architecture : {"llama", "qwen35"}) {
    Tiny tiny(architecture);
    Session session(*tiny.model, {.batch = 8});
    session.evaluate(tiny.first(4));
    session.snapshot();
    std::atomic<bool> cancel = false;
    tiny.device.on_run = [&](Plan& plan, const Step& step) {
      plan.run(step);
      if (step.cancel != nullptr && step.position == 12) cancel = true;
      return step.cancel == nullptr || !cancel;
    };
    EXPECT_FALSE(session.evaluate(tiny.first(30).subspan(4), 1, &cancel));
    EXPECT_FALSE(session.evaluate(tiny.first(1), 1, &cancel));
    EXPECT_TRUE(session.logits().empty());
    EXPECT_EQ(session.tokens().size(), architecture == "llama" ? 12 : 4);
    EXPECT_EQ(finish(session, tiny.first(30)), tiny.cold(30));
  }
}

TEST(Session, ReportsProgressAndAProfile) {
  Tiny tiny("llama");
  Session session(*tiny.model, {.batch = 8});
  std::vector<int> done;
  std::vector<KernelProfile> profile;
  session.on_progress([&](int count, int) { done.push_back(count); });
  session.profile_into(&profile);
  EXPECT_EQ(finish(session, tiny.first(20)), tiny.cold(20));
  EXPECT_EQ(done, (std::vector{8, 16, 20}));
  EXPECT_EQ(profile.back().kernel, "reference: linear f32 263x128 +norm");
  EXPECT_EQ(profile.back().flops, 2 * 263 * 128);
  EXPECT_EQ(profile.front().count, 3);
}

TEST(Session, RefusesBadInputAndLosesNothing) {
  Tiny tiny("qwen35");
  Session session(*tiny.model, {.context = 10});
  session.evaluate(tiny.first(4));
  EXPECT_EQ(tiny.error([&] { session.evaluate(tiny.first(7)); }),
            "11 tokens do not fit a context of 10");
  EXPECT_EQ(tiny.error([&] {
    session.evaluate(std::vector{1, 263});
  }),
            "there is no token 263 in a vocabulary of 263");
  EXPECT_TRUE(session.evaluate({}) && session.logits().empty());
  EXPECT_EQ(finish(session, tiny.first(10)), tiny.cold(10));

  EXPECT_EQ(tiny.error([&] { Session(*tiny.model, {.key_cache = Format::Q4_K}).context(); }),
            "a KV cache can be f32, f16, q8_0 or q4_0, but not q4_K");
  tiny.device.accepts = [](const Command& c) { return !std::holds_alternative<GetRows>(c); };
  EXPECT_EQ(tiny.error([&] { tiny.cold(1); }), "Reference cannot run get_rows f32 263x128");
}

TEST(Session, RefusesLogitsThatAreNotFinite) {
  for (const int token : {0, 262}) {  // In the vectorized part of the check, and after it.
    TinyModel damaged;
    std::vector<float> bias(263);
    bias[token] = token == 0 ? NAN : -INFINITY;
    damaged.set_values("output.bias", {263}, bias);
    const ModelFile file(damaged);
    HookedDevice device;
    EXPECT_EQ(error_of([&] { logits_of(*file.load(device), some_tokens(3)); }),
              file.file().name() +
                  ": the logits are not finite after 3 tokens on Reference: the weights may be "
                  "damaged");
  }
}

std::string saved(Tiny& tiny) {
  Session session(*tiny.model, {});
  finish(session, tiny.first(5));
  session.snapshot();
  finish(session, tiny.first(12));
  std::ostringstream stream;
  session.save(stream);
  return stream.str();
}

bool load(Session& session, const std::string& bytes) {
  std::istringstream stream(bytes);
  return session.load(stream);
}

TEST(SavedSession, GoesOnWhereItStoppedOrFromItsSnapshot) {
  Tiny tiny("qwen35");
  Session session(*tiny.model, {});
  session.evaluate(some_tokens(30, 2));
  ASSERT_TRUE(load(session, saved(tiny)));
  EXPECT_TRUE(std::ranges::equal(session.tokens(), tiny.first(12)));
  EXPECT_EQ(finish(session, tiny.first(15)), tiny.cold(15));
  session.rewind(11);
  EXPECT_EQ(session.tokens().size(), 5);
  EXPECT_EQ(finish(session, tiny.first(15)), tiny.cold(15));
}

TEST(SavedSession, IsPassedOverByAnotherModelOrSetting) {
  Tiny tiny("llama");
  const std::string bytes = saved(tiny);
  TinyModel scaled;
  scaled.keys.set("llama.rope.freq_base", 10000.0f);
  const auto retrained = ModelFile({.seed = 2}).load(tiny.device);
  const auto rescaled = ModelFile(scaled).load(tiny.device);
  Session others[] = {{*retrained, {}},
                      {*rescaled, {}},
                      {*tiny.model, {.context = 11}},
                      {*tiny.model, {.value_cache = Format::Q8_0}}};
  for (Session& other : others) {
    other.evaluate(tiny.first(2));
    EXPECT_FALSE(load(other, bytes));
    EXPECT_EQ(other.tokens().size(), 2);
  }
}

TEST(SavedSession, IsRefusedIfDamaged) {
  Tiny tiny("lfm2");
  const std::string bytes = saved(tiny);
  const auto flipped = [&](size_t at) {
    std::string copy = bytes;
    copy[at] ^= 1;
    return copy;
  };
  const std::pair<std::string, const char*> cases[] = {
      {flipped(0), "this is not a saved session"},
      {flipped(70), "the saved session is damaged"},
      {flipped(bytes.size() / 2), "the saved session is damaged"},
      {bytes.substr(0, bytes.size() - 1), "the saved session is cut short"},
  };
  for (const auto& c : cases) {
    Session session(*tiny.model, {});
    EXPECT_EQ(error_of([&] { load(session, c.first); }), c.second);
    EXPECT_EQ(finish(session, tiny.first(15)), tiny.cold(15));
  }
}

// Makes the device's attention kernel wrong, in steps of one size alone.
void plant_wrong_scale(HookedDevice& device, int tokens, float factor) {
  device.on_compile = [=](std::vector<Command>& commands) {
    for (Command& command : commands) {
      auto* attention = std::get_if<Attention>(&command);
      if (attention != nullptr && attention->output.rows == tokens) attention->scale *= factor;
    }
  };
}

TEST(Check, CatchesAWrongKernelAndBlamesNoOther) {
  Tiny tiny("qwen35");
  for (const int tokens : {40, 1}) {
    plant_wrong_scale(tiny.device, tokens, 1.02f);
    const std::vector<CheckPass> passes = tiny.file.check(tiny.device);
    ASSERT_EQ(passes.size(), 2);
    const CheckPass& wrong = passes[tokens == 1 ? 1 : 0];
    EXPECT_FALSE(wrong.passed());
    EXPECT_TRUE(passes[tokens == 1 ? 0 : 1].passed());
    const CommandError blamed = wrong.first_failure.value_or(CommandError{});
    EXPECT_EQ(blamed.command, "attention f16/f16 4/2x64 +norm +rope +gate");
    EXPECT_EQ(blamed.index, 7);
    EXPECT_EQ(std::ranges::count_if(wrong.worst, [](const auto& c) { return c.error > 0; }), 1);
    EXPECT_GT(wrong.logit_error, 0);
  }
}

TEST(Check, NamesTheKernelBehindLogitsThatAreNotFinite) {
  Tiny tiny("llama");
  plant_wrong_scale(tiny.device, 40, NAN);
  const CheckPass pass = tiny.file.check(tiny.device).front();
  EXPECT_EQ(pass.first_failure.value_or(CommandError{}).index, 2);
  EXPECT_EQ(pass.logit_error, INFINITY);
}

// As in a trained model, one channel is far larger than the rest, and the weights ignore it.
TinyModel with_an_outlier() {
  TinyModel model({.format = Format::Q8_0});
  std::vector<float> norm(128, 1);
  norm[0] = 200;
  model.set_values("output_norm.weight", {128}, norm);
  std::vector<std::byte>& blocks = model.tensors["output.weight"].data;
  for (size_t row = 0; row < blocks.size(); row += 4 * 34) blocks[row + 2] = std::byte{0};
  return model;
}

TEST(Check, ExcusesRoundingOnlyIfAskedAndNeverAWrongProduct) {
  const ModelFile file(with_an_outlier());
  HookedDevice device;
  std::vector<Command> planned;
  device.on_compile = [&](std::vector<Command>& commands) { planned = commands; };
  device.on_run = [&](Plan&, const Step& step) {
    for (const Command& command : planned) reference::run(command, step, 32);
    return true;
  };
  EXPECT_FALSE(file.check(device)[0].passed());
  EXPECT_TRUE(file.check(device, {.allow_rounding = true})[0].passed());

  device.on_compile = [&](std::vector<Command>& commands) {
    planned = commands;
    std::get<Linear>(planned.back()).norm.value().epsilon = 0.3f;
  };
  EXPECT_FALSE(file.check(device, {.allow_rounding = true})[0].passed());
}

TEST(Check, JudgesLogitsOnlyInFloat) {
  HookedDevice device;
  EXPECT_EQ(ModelFile({.format = Format::BF16}).check(device)[0].logit_limit, 1e-2);
  EXPECT_FALSE(ModelFile({.format = Format::Q8_0}).check(device)[0].logit_limit);
  EXPECT_FALSE((CheckPass{.logit_error = 0.011, .logit_limit = 1e-2}.passed()));
}

}  // namespace
}  // namespace gannet::test
