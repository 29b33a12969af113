#include <gmock/gmock.h>

#include <cmath>

#include "engine/judging/logits_file.h"
#include "engine/judging/perplexity.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"

namespace gannet::test {
namespace {

using testing::HasSubstr;

std::vector<float> normalized(std::vector<float> logits) {
  to_log_probabilities(logits);
  return logits;
}

TEST(Perplexity, IsTheGeometricMeanOfTheOdds) {
  const std::vector<float> row = normalized({100, 100 + std::log(7.0f)});
  Perplexity perplexity;
  perplexity.add(row, 0);
  perplexity.add(row, 1);
  const double expected = std::sqrt(8 * 8 / 7.0);
  EXPECT_NEAR(perplexity.value(), expected, 1e-4);
  EXPECT_NEAR(perplexity.standard_error(), expected * std::log(7.0) / 2, 1e-4);
}

TEST(Predictions, AreOfTheSecondHalfOfAChunkFromAnEmptyState) {
  const ModelFile file(TinyOptions{.architecture = "lfm2"});
  const auto device = open_reference_device();
  const auto model = file.load(*device);
  const std::vector<Token> chunk = some_tokens(10);
  Session session(*model, {});
  session.evaluate(some_tokens(3, 2));
  Predictions predictions(session, chunk);
  for (size_t next = 6; next < 10; ++next) {
    const std::span<const float> row = predictions.next();
    EXPECT_EQ(std::vector(row.begin(), row.end()),
              normalized(logits_of(*model, std::span(chunk).first(next))));
  }
}

TEST(Divergence, IsThatOfTheModelFromTheReference) {
  const std::vector<float> leaning = normalized({0, std::log(3.0f)}), even = normalized({0, 0});
  Divergence divergence;
  divergence.add(leaning, even, 1, -INFINITY);
  divergence.add(leaning, leaning, 1, -INFINITY);
  const double kl = 0.25 * std::log(0.5) + 0.75 * std::log(1.5);
  EXPECT_NEAR(divergence.kl.value(), kl / 2, 1e-6);
  EXPECT_NEAR(divergence.quantile(1), kl, 1e-6);
  EXPECT_EQ(divergence.same_top.value(), 0.5);
  EXPECT_NEAR(divergence.of_reference.value(), 4 / 3.0, 1e-6);
}

TEST(LogitsFile, KeepsPredictionsAndRefusesDamage) {
  const TempFolder folder;
  const std::vector<float> row = normalized({1, -2.5f, -40});
  LogitsWriter writer(folder / "logits", {4, {0, 1, 2, 1}}, 3);
  writer.add(row);
  writer.commit();
  LogitsReader reader(folder / "logits");
  EXPECT_THAT(reader.text().tokens, testing::ElementsAre(0, 1, 2, 1));
  const std::span<const float> read = reader.next();
  EXPECT_NEAR(read[0], row[0], 2e-4);
  EXPECT_NEAR(read[1], row[1], 2e-4);
  EXPECT_LE(read[2], LogitsReader::floor);

  std::string bytes = read_file(folder / "logits");
  const auto refusal = [&](std::string_view content) {
    return error_of([&] { const LogitsReader opened(write_file(folder / "other", content)); });
  };
  for (size_t length = 8; length < bytes.size(); ++length) {
    EXPECT_THAT(refusal(bytes.substr(0, length)), HasSubstr("other: the file is cut short"));
  }
  EXPECT_THAT(refusal("GGUF"), HasSubstr("a model goes after --reference"));
  bytes[20] = 3;  // The first token.
  EXPECT_THAT(refusal(bytes), HasSubstr("other: the file is damaged"));
}

}  // namespace
}  // namespace gannet::test
