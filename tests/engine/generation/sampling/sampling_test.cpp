#include <gmock/gmock.h>

#include <cmath>
#include <iterator>
#include <set>

#include "engine/generation/sampling/sampler.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SamplerSettings all_off() {
  return {.seed = 1, .temperature = 1, .top_k = 0, .top_p = 1, .min_p = 0};
}

template <typename T>
std::vector<T> read_line(std::istream& from) {
  std::string line;
  std::getline(from, line);
  std::istringstream words(line);
  return {std::istream_iterator<T>(words), {}};
}

SamplerSettings read_settings(std::istream& from) {
  SamplerSettings s = all_off();
  for (std::string name; from >> name;) {
    if (name == "temp") from >> s.temperature;
    if (name == "top_k") from >> s.top_k;
    if (name == "top_p") from >> s.top_p;
    if (name == "min_p") from >> s.min_p;
    if (name == "typical") from >> s.typical_p;
    if (name == "top_n_sigma") from >> s.top_n_sigma;
    if (name == "xtc") from >> s.xtc_probability >> s.xtc_threshold;
    if (name == "dynatemp") from >> s.temperature >> s.dynamic_range >> s.dynamic_exponent;
    if (name == "dry")
      from >> s.dry_multiplier >> s.dry_base >> s.dry_allowed_length >> s.dry_window;
    if (name == "penalties") {
      from >> s.penalty_window >> s.repeat_penalty >> s.frequency_penalty >> s.presence_penalty;
    }
  }
  return s;
}

std::vector<Token> draw(Sampler sampler, std::vector<float> logits, int count,
                        std::span<const Token> history = {}) {
  const std::vector<float> before = logits;
  std::vector<Token> tokens(count);
  for (int place = 0; place < count; ++place)
    tokens[place] = sampler.sample(logits, history, place);
  EXPECT_EQ(logits, before);
  return tokens;
}

std::set<Token> reachable(const SamplerSettings& settings, const std::vector<float>& logits) {
  const std::vector<Token> tokens = draw({settings, int(logits.size())}, logits, 1000);
  return {tokens.begin(), tokens.end()};
}

// A frequency may miss by four of its standard errors, so a token that is cut off never comes.
TEST(Sampler, DrawsFromLlamaCppsDistributions) {
  constexpr int draws = 40'000;
  std::istringstream pinned(read_file("tests/engine/generation/sampling/distributions.txt"));
  const auto logits = read_line<float>(pinned);
  const auto history = read_line<Token>(pinned);
  int cases = 0;
  for (std::string name; std::getline(pinned, name, '=') && pinned.good(); ++cases) {
    std::istringstream words(name);
    const auto tokens = draw({read_settings(words), int(logits.size())}, logits, draws, history);
    std::vector<double> counts(logits.size());
    for (const Token token : tokens) ++counts[token];
    const auto expected = read_line<double>(pinned);
    for (size_t token = 0; token < logits.size(); ++token) {
      const double p = expected.at(token);
      EXPECT_NEAR(counts[token] / draws, p, 4 * std::sqrt(p * (1 - p) / draws))
          << name << "token " << token;
    }
  }
  EXPECT_EQ(cases, 17);
}

TEST(Sampler, RunsItsFiltersInTheOrderGiven) {
  SamplerSettings settings = all_off();
  settings.min_p = 0.5f;
  settings.temperature = 10;
  EXPECT_THAT(reachable(settings, {0, 3, 2.5f}), ElementsAre(1, 2));
  settings.filters = {SamplerFilter::Temperature, SamplerFilter::MinP};
  EXPECT_THAT(reachable(settings, {0, 3, 2.5f}), ElementsAre(0, 1, 2));
}

TEST(Sampler, ASeedFixesTheTokens) {
  const std::vector<float> logits = Random().values(100, 0, 1);
  const auto with_seed = [&](std::optional<uint64_t> seed) {
    return draw({{.seed = seed}, 100}, logits, 30);
  };
  EXPECT_EQ(with_seed(7), with_seed(7));
  EXPECT_NE(with_seed(7), with_seed(8));
  EXPECT_NE(with_seed({}), with_seed({}));
}

TEST(Sampler, BiasesRaiseAndBanTokens) {
  SamplerSettings settings{.seed = 1, .biases = {{0, 20}, {1, -INFINITY}}};
  EXPECT_THAT(reachable(settings, {0, 30, 20}), ElementsAre(0, 2));
  EXPECT_THAT(error_of([&] { reachable(settings, {-INFINITY, 0}); }), HasSubstr("ruled out"));
  EXPECT_THAT(error_of([&] { reachable(settings, {0}); }), HasSubstr("names token 1"));
}

TEST(Sampler, ARepeatDoesNotCountAcrossABreaker) {
  const SamplerSettings settings{.temperature = 0, .dry_multiplier = 5};
  const Token history[] = {0, 1, 2, 0, 1};
  const auto next = [&](const std::vector<std::string>& pieces) {
    const Sampler sampler(settings, 4, [&](Token token) { return pieces[token]; });
    return draw(sampler, {0, 0, 2, 1}, 1, history)[0];
  };
  EXPECT_EQ(next({"a", "b", "c", "d"}), 3);
  EXPECT_EQ(next({"a\n", "b", "c", "d"}), 2);
}

// A top-k that keeps everything makes the sampler list and sort its candidates.
TEST(Sampler, AWholeDrawGivesTheTokensOfASortedOne) {
  constexpr int size = 3000;
  for (const float spread : {0.0f, 1.0f, 12.0f}) {
    std::vector<float> logits = Random().values(size, -1, 1);
    for (float& logit : logits) logit = std::round(logit * spread * 8) / 8;  // Makes ties.
    std::fill_n(logits.begin() + 200, 400, -INFINITY);
    for (const auto& [top_p, min_p, temperature] : {WholeDraw::Settings{0.9501f, 0.05f, 0.8f},
                                                    {0.3001f, 0, 3},
                                                    {0, 0, 1},
                                                    {1, 0, 0.01f},
                                                    {1, 0.5f, 1},
                                                    {0.9f, 0.1f, 0}}) {
      SamplerSettings settings{
          .seed = 3, .temperature = temperature, .top_k = 0, .top_p = top_p, .min_p = min_p};
      const std::vector<Token> whole = draw({settings, size}, logits, 60);
      settings.top_k = size;
      EXPECT_EQ(whole, draw({settings, size}, logits, 60)) << spread << ' ' << top_p;
    }
  }
}

// Each of four tokens, in three blocks, must come a quarter of the time.
TEST(Sampler, TokensOfOneBlockAndOfSeveralAreDrawnAlike) {
  constexpr int draws = 40'000;
  std::vector<float> logits(600, -INFINITY);
  for (const Token token : {0, 255, 256, 599}) logits[token] = 1;
  const std::vector<Token> tokens = draw({all_off(), 600}, logits, draws);
  for (const Token token : {0, 255, 256, 599}) {
    EXPECT_NEAR(std::ranges::count(tokens, token), draws / 4.0, 4 * std::sqrt(draws * 3 / 16.0));
  }
}

TEST(Candidates, GatherFindsWhatAFullSortFinds) {
  for (const int size : {1, 255, 256, 513, 20'000}) {
    std::vector<float> logits = Random(size).values(size, -20, 20);
    for (float& logit : logits) logit = std::round(logit * 8);  // Makes ties.
    std::vector<Token> order(size);
    for (int i = 0; i < size; ++i) order[i] = i;
    std::ranges::stable_sort(order, std::greater(), [&](Token token) { return logits[token]; });
    for (const int count : {1, std::min(40, size), size}) {
      Candidates candidates(size);
      candidates.gather(logits, count);
      std::set<Token> found;
      for (const Candidate& candidate : candidates.items()) found.insert(candidate.token);
      EXPECT_EQ(found, std::set(order.begin(), order.begin() + count)) << size << ' ' << count;
    }
  }
}

TEST(Candidates, ALogitThatIsNotFiniteIsAnError) {
  for (const float bad : {NAN, INFINITY}) {
    std::vector<float> logits(1000);
    logits[700] = bad;
    EXPECT_THAT(error_of([&] { Candidates(1000).gather(logits, 40); }), HasSubstr("not finite"));
  }
}

}  // namespace
}  // namespace gannet::test
