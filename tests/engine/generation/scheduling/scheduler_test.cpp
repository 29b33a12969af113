#include "engine/generation/scheduling/scheduler.h"

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>
#include <deque>
#include <numeric>
#include <thread>

#include "engine/generation/drafting/lookup_drafter.h"
#include "engine/generation/drafting/model_drafter.h"
#include "kernels/devices.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;

ReplySettings seeded(uint64_t seed, int tokens) {
  return {.sampling = {.seed = seed}, .max_tokens = tokens, .ignore_end = true};
}

std::vector<Token> joined(std::vector<Token> first, const std::vector<Token>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Request {
  std::vector<Token> text() const { return {generation->text().begin(), generation->text().end()}; }

  std::atomic<bool> cancel = false;
  std::atomic<bool> has_ended = false;
  std::shared_ptr<Generation> generation;
  std::string error;
};

struct Host {
  Host(const TinyModel& tiny, Device& device, const SchedulerOptions& options,
       bool with_head = false)
      : file(tiny), model(with_head ? file.load_with_head(device) : file.load(device)) {
    speculation.drafters.push_back(make_lookup_drafter());
    if (with_head) {
      ModelInfo slow = model->info();
      slow.bytes_per_token *= 1000;
      speculation.drafters.push_back(
          std::make_unique<ModelDrafter>(make_head_source(*session.head()), slow));
    }
    pool().set_limits({1000, 1000, 1000});
    scheduler.emplace(LanguageModel{model->info(), tokenizer, session, &speculation}, options);
  }

  StatePool& pool() { return session.runner().pool(); }

  Request& add(const Prompt& prompt, const ReplySettings& settings) {
    Request& request = requests.emplace_back();
    request.generation =
        std::make_shared<Generation>(LanguageModel{model->info(), tokenizer, session}, settings,
                                     ReplyEvents{.cancel = &request.cancel}, ReplyStart());
    request.generation->begin(prompt);
    scheduler->add({{request.generation, [&request](const std::exception_ptr& error) {
                       if (error) request.error = error_of([&] { std::rethrow_exception(error); });
                       request.has_ended = true;
                     }}});
    return request;
  }

  void finish() {
    while (scheduler->stats().waiting + scheduler->stats().running > 0) scheduler->step();
  }

  // What a session of its own gives, with no drafts.
  std::vector<Token> alone(const Prompt& prompt, const ReplySettings& settings) {
    Session own(*model, {});
    const LanguageModel parts{model->info(), tokenizer, own};
    Generation generation(parts, settings, {}, {});
    generate(parts, generation, prompt);
    return {generation.text().begin(), generation.text().end()};
  }

  ModelFile file;
  std::unique_ptr<Model> model;
  Tokenizer tokenizer{file.file().metadata()};
  Session session{*model, {}};
  Speculation speculation;
  std::deque<Request> requests;
  std::optional<Scheduler> scheduler;
};

std::unique_ptr<Device> cpu() { return open_device("CPU", {.threads = 1}); }

// Quantized products round differently in a step of more than 16 rows, and the scores would show
// that.
TEST(Scheduler, ASeededReplyIsTheSameAmongOthers) {
  const auto device = cpu();
  for (const std::string name : {"llama", "qwen35", "lfm2", "gemma4", "qwen3moe"}) {
    const auto scores_among = [&](int others) {
      Host host(TinyModel({name, Format::Q4_K}), *device,
                {.sequences = 64, .is_interactive = false});
      ReplySettings settings = seeded(7, 20);
      settings.likeliest = 0;
      const Request& watched = host.add({some_tokens(245)}, settings);
      for (int i = 0; i < others; ++i) {
        ReplySettings other = seeded(i, 24);
        if (i % 2 == 0) other.sampling.seed.reset();
        host.add({some_tokens(i == 0 ? 600 : 3 + i, 10 + i)}, other);
      }
      host.finish();
      EXPECT_LE(host.scheduler->stats().steps, others > 15 ? 46 : 23);
      std::vector<std::pair<Token, float>> scores;
      for (const TokenScore& score : watched.generation->reply().scores) {
        scores.emplace_back(score.chosen.token, score.chosen.log_probability);
      }
      return scores;
    };
    const auto alone = scores_among(0);
    ASSERT_EQ(alone.size(), 20);
    EXPECT_EQ(scores_among(15), alone) << name;
    EXPECT_EQ(scores_among(27), alone) << name;
  }
}

class Mixes : public testing::TestWithParam<std::string> {};

// The reference's bits do not depend on batching, so each reply must be a start of its text alone.
TEST_P(Mixes, LeakNothingAndMixNoTokens) {
  HookedDevice device;
  const bool has_head = GetParam() == "qwen35";
  Host host(TinyModel({.architecture = GetParam(), .has_head = has_head}), device,
            {.sequences = 6, .most_kept = 5}, has_head);
  const Room limits{5, 5, 8};
  host.pool().set_limits(limits);
  Random random;
  std::vector<std::pair<Prompt, ReplySettings>> kinds;
  std::vector<std::vector<Token>> expected;
  for (int i = 0; i < 6; ++i) {
    // Each crosses into a second page, in its prompt or in its reply.
    const Prompt prompt{joined(some_tokens(225), some_tokens(18 + 4 * i, 2 + i)), {225}};
    ReplySettings settings = seeded(i, 16 + random.below(10));
    if (i % 3 == 0) settings.grammar = "root ::= [a-m]{40}";
    kinds.emplace_back(prompt, settings);
    expected.push_back(host.alone(prompt, settings));
  }

  std::vector<int> kind_of;
  std::thread running([&] { host.scheduler->run(); });
  for (int i = 0; i < 40; ++i) {
    const auto& [prompt, settings] = kinds[kind_of.emplace_back(random.below(int(kinds.size())))];
    host.add(prompt, settings);
    if (random.below(4) == 0) host.requests[i - random.below(std::min(i + 1, 8))].cancel = true;
    const int most_in_hand = random.below(5) == 0 ? 1 : 9;
    while (host.scheduler->stats().waiting + host.scheduler->stats().running > most_in_hand)
      std::this_thread::yield();
  }
  host.scheduler->close();
  running.join();

  for (size_t i = 0; i < kind_of.size(); ++i) {
    const Request& request = host.requests[i];
    const std::vector<Token>& whole = expected[kind_of[i]];
    EXPECT_TRUE(request.has_ended && request.error.empty()) << request.error;
    EXPECT_EQ(shared_length(request.text(), whole),
              request.cancel ? request.text().size() : whole.size())
        << i;
  }
  EXPECT_LE(host.pool().pages.size(), limits.pages);
  EXPECT_LE(host.pool().window_pages.size(), limits.window_pages);
  EXPECT_LE(host.pool().states.size(), limits.states);
  host.scheduler.reset();
  EXPECT_EQ(host.pool().bytes_of(host.pool().in_use()), 0);
}

TEST_P(Mixes, TheNewestGivesWayWhenMemoryRunsOut) {
  HookedDevice device;
  Host host(TinyModel({GetParam()}), device, {.sequences = 2, .is_interactive = false});
  host.pool().set_limits({3, 3, 4});
  const Prompt first{some_tokens(250)}, second{some_tokens(250, 2)};
  const Request &older = host.add(first, seeded(1, 12)), &newer = host.add(second, seeded(2, 12));
  host.finish();
  EXPECT_EQ(host.scheduler->stats().requeued, 1);
  EXPECT_EQ(older.generation->reply().evaluated_tokens, 250);
  EXPECT_GT(newer.generation->reply().evaluated_tokens, 500);
  EXPECT_EQ(older.text(), host.alone(first, seeded(1, 12)));
  EXPECT_EQ(newer.text(), host.alone(second, seeded(2, 12)));
}

INSTANTIATE_TEST_SUITE_P(Scheduler, Mixes, testing::Values("llama", "qwen35", "gemma4"),
                         [](const auto& test) { return test.param; });

// No mark says where these part: the scheduler sees that in those that wait.
TEST(Scheduler, ASharedPrefixIsEvaluatedOnce) {
  const auto device = cpu();
  for (const std::string name : {"llama", "qwen35", "lfm2", "gemma4"}) {
    Host host(TinyModel({.architecture = name, .context = 4096}), *device, {.sequences = 32});
    for (int i = 0; i < 100; ++i)
      host.add({joined(some_tokens(2000), {i, 1, 2, 3, 4})}, seeded(i, 3));
    host.finish();
    EXPECT_EQ(host.scheduler->stats().evaluated_tokens, 2000 + 100 * 5) << name;

    const Request& next_turn =
        host.add({joined(host.requests.back().text(), {5, 6, 7})}, seeded(1, 3));
    host.finish();
    EXPECT_EQ(next_turn.generation->reply().evaluated_tokens, 1 + 3)
        << name;  // A reply's last is never run.
  }
}

TEST(Scheduler, ALongPromptIsReadInPiecesBetweenOtherRepliesSteps) {
  HookedDevice device;
  Host host(TinyModel(), device, {.sequences = 2});
  host.add({some_tokens(5)}, seeded(1, 1000));
  host.scheduler->step();
  std::string steps;
  device.on_run = [&](Plan& plan, const Step& step) {
    const bool is_prompt = step.segments[0].rows > small_step_rows;
    steps += is_prompt ? 'p' : 'g';
    if (is_prompt) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return plan.run(step);
  };
  const Request& long_one = host.add({some_tokens(128, 2)}, seeded(1, 1));
  while (!long_one.has_ended) host.scheduler->step();
  EXPECT_THAT(steps, testing::MatchesRegex("(pg)(pg)+"));
}

TEST(Scheduler, ASlowGrammarStallsNoOneElse) {
  HookedDevice device;
  Host host(TinyModel(), device, {.sequences = 2});
  std::promise<void> release;
  ReplySettings slow = seeded(1, 4);
  slow.grammar = "root ::= [a-m]{40}";
  const std::vector<Token> expected = host.alone({some_tokens(5)}, slow);
  slow.overrule = [released = release.get_future().share()](Token token) {
    released.wait();
    return token;
  };
  const Request& stuck = host.add({some_tokens(5)}, slow);
  const Request& other = host.add({some_tokens(5, 2)}, seeded(2, 10));
  while (!other.has_ended) host.scheduler->step();
  EXPECT_FALSE(stuck.has_ended);
  release.set_value();
  host.finish();
  EXPECT_EQ(stuck.text(), expected);
}

TEST(Scheduler, LogitsThatAreNotFiniteFailOneReplyAndSpoilNoPage) {
  constexpr Token poison = 262;
  TinyModel damaged;
  const float bad = NAN;
  std::memcpy(&damaged.tensors["token_embd.weight"].data[sizeof bad * 128 * poison], &bad,
              sizeof bad);
  const auto device = cpu();
  Host host(damaged, *device, {.sequences = 2, .is_interactive = false, .kept_bytes = 0});
  ReplySettings sound = seeded(1, 6), doomed = sound;
  sound.sampling.biases = {{poison, -INFINITY}};
  doomed.sampling.biases = {{poison, 1000}};
  const Prompt prompt{{1, 2, 3}};
  const Request &failing = host.add({std::vector<Token>(12, 5)}, doomed),
                &beside = host.add(prompt, sound);
  const Request& after = host.add(prompt, sound);
  host.finish();
  EXPECT_THAT(failing.error, HasSubstr("not finite"));
  EXPECT_EQ(beside.text(), host.alone(prompt, sound));
  EXPECT_EQ(after.text(), beside.text());
}

TEST(Scheduler, ALostDeviceEndsEveryTask) {
  HookedDevice device;
  Host host(TinyModel(), device, {.sequences = 1});
  device.on_run = [](Plan&, const Step&) -> bool { throw DeviceLost("gone"); };
  host.add({{1}}, seeded(1, 5));
  host.add({{2}}, seeded(1, 5));
  EXPECT_THROW(host.scheduler->run(), DeviceLost);
  host.add({{3}}, seeded(1, 5));
  for (const Request& request : host.requests) EXPECT_EQ(request.error, "gone");
}

TEST(Scheduler, ScoresEachTokenOfAPromptEvenIfItIsCached) {
  HookedDevice device;
  Host host(TinyModel({"lfm2"}), device, {});
  const Prompt prompt{some_tokens(70), {69}};
  host.add(prompt, seeded(1, 1));
  const Request& scored =
      host.add(prompt, {.max_tokens = 0, .likeliest = 2, .scores_prompt = true});
  host.finish();
  const std::vector<TokenScore>& scores = scored.generation->reply().prompt_scores;
  ASSERT_EQ(scores.size(), 69);
  for (const int at : {1, 64, 65, 69}) {
    const std::vector<float> logits = logits_of(*host.model, some_tokens(at));
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    EXPECT_NEAR(scores[at - 1].chosen.log_probability, logits[prompt.tokens[at]] - std::log(sum),
                1e-5);
    EXPECT_EQ(scores[at - 1].likeliest.at(0).token,
              std::ranges::max_element(logits) - logits.begin());
  }
}

// The output matrix makes the logits of the last hidden state, so it shows that state's direction.
TEST(Scheduler, AnEmbeddingPoolsTheHiddenStates) {
  TinyModel tiny;
  std::vector<float> identity(size_t{128} * TinyModel::vocabulary_size);
  for (int i = 0; i < 128; ++i) identity[i * 128 + i] = 1;
  tiny.set_values("output.weight", {128, TinyModel::vocabulary_size}, identity);
  HookedDevice device;
  Host host(tiny, device, {});
  const std::vector<float> logits = logits_of(*host.model, some_tokens(20), {}, 20);
  for (const auto& [pooling, first, end] :
       {std::tuple{Pooling::Mean, 0, 20}, {Pooling::First, 0, 1}, {Pooling::Last, 19, 20}}) {
    std::vector<float> sum(128);
    for (int i = first * 128; i < end * 128; ++i)
      sum[i % 128] += logits[i / 128 * TinyModel::vocabulary_size + i % 128];
    const float length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0f));
    for (float& value : sum) value /= length;
    const Request& request = host.add({some_tokens(20)}, {.pooling = pooling});
    host.finish();
    EXPECT_THAT(request.generation->finish().embedding,
                testing::Pointwise(testing::FloatNear(1e-5f), sum));
  }
}

}  // namespace
}  // namespace gannet::test
