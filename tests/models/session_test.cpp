#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <new>

#include "engine/execution/runner.h"
#include "kernels/operands.h"
#include "tests/models/hooked_device.h"
#include "tests/support/conversation.h"

namespace {
std::atomic<size_t> allocations = 0;
}

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace gannet::test {
namespace {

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
  EXPECT_EQ(session.runner().pool().in_use().window_pages, 3);
  EXPECT_EQ(rewound(820), 820);
  EXPECT_EQ(finish(session, tiny.first(830)), expected);

  finish(session, tiny.first(1700));
  EXPECT_EQ(session.memory().cache, 2 * 2 * 64 * (2 * 768 + 1792));
  EXPECT_EQ(rewound(825), 825);
  std::stringstream saved;
  session.save(saved);
  EXPECT_EQ(finish(session, tiny.first(830)), expected);
  EXPECT_EQ(rewound(100), 0);

  ASSERT_TRUE(session.load(saved));
  EXPECT_EQ(finish(session, tiny.first(830)), expected);
  EXPECT_EQ(rewound(100), 0);
}

// Going back too far reads the text again, which rounds differently.
TEST(Session, DraftsThatAreTakenBackCostNoneOfTheWayBack) {
  Tiny tiny("gemma4");
  tiny.tokens = some_tokens(1040);
  const auto rewound = [&](int length, int to, bool has_drafts) {
    Session session(*tiny.model, {});
    finish(session, tiny.first(length));
    const int drafts = has_drafts ? std::min(session.sequence().draft_room(), most_drafts) : 0;
    session.evaluate_drafts(std::span(tiny.tokens).subspan(length, 1 + drafts));
    session.sequence().take_back(drafts);
    session.rewind(to);
    return session.tokens().size();
  };
  for (const auto& [length, to] : {std::pair{900, 150}, {900, 264}, {1020, 270}}) {
    EXPECT_EQ(rewound(length, to, true), rewound(length, to, false)) << length << " to " << to;
  }
  EXPECT_EQ(rewound(1020, 270, true), 270);
}

TEST(Session, KeepsTheFirstSnapshotAndTheLatest) {
  Tiny tiny("lfm2");
  Session session(*tiny.model, {});
  const size_t one_state = session.runner().pool().states.item_bytes();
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

TEST(Session, TakesDraftsBackWhateverFollows) {
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    EXPECT_EQ(converse(*tiny.model), logits_of(*tiny.model, some_tokens(280), {}, 5))
        << architecture;
  }
}

TEST(Session, ASnapshotKeepsDraftsThatWaitForTheirReplay) {
  Tiny tiny("qwen35");
  Session session(*tiny.model, {});
  for (int length = 1; length <= 8; ++length) {
    finish(session, tiny.first(length));
    session.snapshot();
  }
  speculate(session, tiny.first(12), 2);
  session.snapshot();

  speculate(session, tiny.first(18), 1);
  std::stringstream saved;
  session.save(saved);
  Session resumed(*tiny.model, {});
  ASSERT_TRUE(resumed.load(saved));
  for (const auto& [asked, marked] : {std::pair{17, 12}, {11, 8}}) {
    resumed.rewind(asked);
    EXPECT_EQ(resumed.tokens().size(), marked);
    EXPECT_EQ(finish(resumed, tiny.first(20)), tiny.cold(20));
  }
}

TEST(Session, DraftsHaveRoomOnlyInThePageOfTheirFirstRow) {
  Tiny tiny("llama");
  Session session(*tiny.model, {.context = 290});
  for (const auto& [length, room] : {std::pair{200, 15}, {250, 5}, {255, 0}, {256, 15}, {280, 9}}) {
    while (int(session.tokens().size()) < length) {
      const int rows = std::min(1 + std::min(session.sequence().draft_room(), most_drafts),
                                length - int(session.tokens().size()));
      speculate(session, tiny.first(int(session.tokens().size()) + rows), 0);
    }
    EXPECT_EQ(std::min(session.sequence().draft_room(), most_drafts), room) << length;
    EXPECT_EQ(session.memory().cache, 4 * (length <= 256 ? 256 : 512) * 64 * 2) << length;
  }
  session.rewind(0);
  EXPECT_EQ(tiny.error([&] { session.evaluate_drafts(tiny.first(17)); }),
            "a step with drafts has at most 16 rows, not 17");
}

TEST(Sequence, ACopyTakesNoMemoryUntilOneOfTheTwoWrites) {
  for (const std::string architecture : {"llama", "qwen35", "gemma4"}) {
    Tiny tiny(architecture);
    Session session(*tiny.model, {});
    finish(session, tiny.first(270));
    Runner& runner = session.runner();
    const size_t alone = runner.pool().bytes_of(runner.pool().in_use());
    {
      Sequence copy = session.sequence();
      EXPECT_EQ(runner.pool().bytes_of(runner.pool().in_use()), alone);
      runner.evaluate(copy, some_tokens(9, 2), 1, nullptr);
      EXPECT_EQ(runner.pool().in_use().pages, 3) << architecture;
    }
    EXPECT_EQ(runner.pool().bytes_of(runner.pool().in_use()), alone);
    EXPECT_EQ(finish(session, tiny.tokens), tiny.cold(300)) << architecture;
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
      if (step.cancel != nullptr && step.segments[0].position == 12) cancel = true;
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
  session.profile_into(&profile);
  session.runner().evaluate(session.sequence(), tiny.first(20), 1, nullptr,
                            [&](int count, int) { done.push_back(count); });
  EXPECT_TRUE(std::ranges::equal(session.logits(), tiny.cold(20)));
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

}  // namespace
}  // namespace gannet::test
