// Times a model by llama-bench's method: see docs/usage.md.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "app/draft_files.h"

namespace gannet::app {

struct BenchTest {
  int prompt = 0;
  int generated = 0;
  int depth = 0;    // Tokens already in the context.
  int rows = 0;     // If not 0, the tokens are generated so many to a step, with logits for each.
  int streams = 0;  // If not 0, so many sequences each have `depth` and generate at once.
  // If set, a drafter runs too, and each of its drafts is accepted with this probability.
  std::optional<double> acceptance;
  std::string drafter;  // Then "draft-mtp" or "draft-simple".

  std::string speculation() const;  // Nothing, or ", draft-mtp at a simulated 75%".
  std::string kind()
      const;  // "pp512", "tg128", "pp512+tg128", "rows4" or "tg128 x8", and then that.
  std::string name() const;  // With " @ d4096".
};

struct BenchMethod {
  int repetitions = 5;
  bool warm_up = true;
  bool profile = false;
};

struct Measurement {
  std::vector<double> seconds;  // One for each repetition.
  std::vector<double> rates;    // Likewise, in tokens a second.
  double weight_bytes = 0;      // Of the model's own, read in one repetition.
  int drafted_tokens = 0;       // In all of them.
  int accepted_tokens = 0;
  size_t peak_host_bytes = 0;
  size_t peak_device_bytes = 0;
  std::vector<KernelProfile> profile;  // Of one more repetition, the slowest kernel first.

  double bytes_per_second() const;
};

// What a test with an acceptance needs beside the model.
struct BenchDrafter {
  const DraftFiles& files;
  const Layout& layout;
  const Tokenizer& tokenizer;
  int most_drafts;
};

// `phase` hears what is about to run, outside the timed parts.
Measurement measure(const gguf::File& file, const Model& model, const ComputeOptions& compute,
                    const BenchTest& test, const BenchMethod& method, const BenchDrafter* drafter,
                    const std::function<void(std::string_view)>& phase);

// For a test with streams. `room` is what they may hold together.
Measurement measure_streams(const gguf::File& file, const Model& model,
                            const ComputeOptions& compute, const BenchTest& test,
                            const BenchMethod& method, const Room& room,
                            const std::function<void(std::string_view)>& phase);

double mean(std::span<const double> samples);
double standard_deviation(std::span<const double> samples);  // Of a sample: it divides by n - 1.

}  // namespace gannet::app
