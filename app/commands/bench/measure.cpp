#include "app/commands/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/base/arithmetic.h"
#include "kernels/base/stopwatch.h"
#include "kernels/platform/memory_use.h"

namespace gannet::app {
namespace {

// Feeds random tokens to a session.
class Workload {
 public:
  Workload(const gguf::File& file, const Model& model, Session& session, int logical_batch)
      : session_(session),
        logical_batch_(logical_batch),
        any_token_(0, model.info().vocabulary_size - 1) {
    if (file.metadata().flag("tokenizer.ggml.add_bos_token").value_or(false)) {
      bos_ = file.metadata().integer("tokenizer.ggml.bos_token_id");
    }
  }

  void read_prompt(int count) { feed(count, logical_batch_); }
  void generate(int count) { feed(count, 1); }
  // As a speculating reply does, when all of its drafts are accepted.
  void verify(int count, int rows) {
    tokens_.resize(rows);
    for (int done = 0; done < count; done += rows) {
      for (Token& token : tokens_) token = any_token_(random_);
      session_.evaluate_drafts(tokens_);
    }
  }

 private:
  // Each call to evaluate() ends with the last token's logits on the host.
  void feed(int count, int at_once) {
    for (int done = 0; done < count; done += int(tokens_.size())) {
      tokens_.resize(std::min(at_once, count - done));
      for (Token& token : tokens_) token = any_token_(random_);
      if (done == 0 && bos_) tokens_[0] = Token(*bos_);
      session_.evaluate(tokens_);
    }
  }

  Session& session_;
  int logical_batch_;
  std::optional<int64_t> bos_;
  std::mt19937 random_;
  std::uniform_int_distribution<Token> any_token_;
  std::vector<Token> tokens_;
};

// How often the test passes over the weights.
int count_steps(const BenchTest& test, int logical_batch, int step_batch) {
  return test.prompt / logical_batch * divide_up(logical_batch, step_batch) +
         divide_up(test.prompt % logical_batch, step_batch) +
         test.generated / std::max(test.rows, 1);
}

}  // namespace

std::string BenchTest::kind() const {
  if (rows > 0) return fmt::format("rows{}", rows);
  if (generated == 0) return fmt::format("pp{}", prompt);
  return prompt == 0 ? fmt::format("tg{}", generated) : fmt::format("pp{}+tg{}", prompt, generated);
}

std::string BenchTest::name() const {
  return depth == 0 ? kind() : fmt::format("{} @ d{}", kind(), depth);
}

double Measurement::bytes_per_second() const { return weight_bytes / mean(seconds); }

Measurement measure(const gguf::File& file, const Model& model, const ComputeOptions& compute,
                    const BenchTest& test, const BenchMethod& method,
                    const std::function<void(std::string_view)>& phase) {
  SessionOptions options = compute.session_options();
  options.context = test.depth + test.prompt + test.generated;
  Session session(model, options);
  Workload workload(file, model, session, compute.logical_batch);
  if (test.depth > 0) {
    phase("filling the context");
    workload.read_prompt(test.depth);
    session.snapshot();
  }
  const auto repeat = [&](int generated) {
    session.rewind(test.depth);
    const Stopwatch stopwatch;
    workload.read_prompt(test.prompt);
    test.rows > 0 ? workload.verify(generated, test.rows) : workload.generate(generated);
    return stopwatch.seconds();
  };

  if (method.warm_up) {
    phase("warming up");
    repeat(std::min(test.generated, 1));
  }
  Measurement result;
  for (int i = 1; i <= method.repetitions; ++i) {
    phase(fmt::format("run {}/{}", i, method.repetitions));
    result.seconds.push_back(repeat(test.generated));
    result.rates.push_back((test.prompt + test.generated) / result.seconds.back());
  }
  result.weight_bytes = double(model.info().bytes_per_token) *
                        count_steps(test, compute.logical_batch, options.batch);
  result.peak_host_bytes = peak_resident_bytes();
  for (const Device* device : model.devices())
    result.peak_device_bytes += device->peak_device_bytes();
  if (method.profile) {
    phase("profiling");
    std::vector<KernelProfile>& profile = result.profile;
    session.profile_into(&profile);
    repeat(test.generated);
    std::ranges::sort(profile, std::greater(), &KernelProfile::seconds);
  }
  return result;
}

double mean(std::span<const double> samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / double(samples.size());
}

double standard_deviation(std::span<const double> samples) {
  if (samples.size() < 2) return 0;
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return std::sqrt(squares / double(samples.size() - 1));
}

}  // namespace gannet::app
