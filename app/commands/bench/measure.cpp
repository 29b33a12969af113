#include "app/commands/bench/measure.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "app/commands/bench/simulation.h"
#include "app/commands/bench/streams.h"
#include "engine/execution/runner.h"
#include "kernels/base/arithmetic.h"
#include "kernels/base/stopwatch.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

constexpr int drafting_warm_ups = 2;

// Feeds random tokens to a session. Each generated row is sampled too, as chat does by default.
class Workload {
 public:
  Workload(const gguf::File& file, const Model& model, Session& session, int logical_batch)
      : session_(session),
        logical_batch_(logical_batch),
        any_token_(0, model.info().vocabulary_size - 1),
        sampler_({.seed = 1}, model.info().vocabulary_size) {
    session.want_shortlists(sampler_.reads_shortlists());
    if (file.metadata().flag("tokenizer.ggml.add_bos_token").value_or(false)) {
      bos_ = file.metadata().integer("tokenizer.ggml.bos_token_id");
    }
  }

  Token any_token() { return any_token_(random_); }

  // Each call to evaluate() ends with the last token's logits, or their shortlist, on the host.
  void read_prompt(int count) {
    for (int done = 0; done < count; done += int(tokens_.size())) {
      session_.evaluate(draw(std::min(logical_batch_, count - done), done == 0));
    }
  }

  // With several rows, as a speculating reply does when all of its drafts are accepted.
  void generate(int count, int rows) {
    for (int done = 0; done < count; done += rows) {
      session_.evaluate_drafts(draw(rows, done == 0));
      for (int row = 0; row < rows; ++row) {
        sampler_.sample(session_.logit_row(row), session_.tokens(), done + row);
      }
    }
  }

 private:
  std::span<const Token> draw(int count, bool is_start) {
    tokens_.resize(count);
    for (Token& token : tokens_) token = any_token();
    if (is_start && bos_) tokens_[0] = Token(*bos_);
    return tokens_;
  }

  Session& session_;
  int logical_batch_;
  std::optional<int64_t> bos_;
  std::mt19937 random_;
  std::uniform_int_distribution<Token> any_token_;
  Sampler sampler_;
  std::vector<Token> tokens_;
};

// How often the test passes over the weights.
int count_steps(const BenchTest& test, int logical_batch, int step_batch) {
  return test.prompt / logical_batch * divide_up(logical_batch, step_batch) +
         divide_up(test.prompt % logical_batch, step_batch) +
         test.generated / std::max(test.rows, 1);
}

std::unique_ptr<SimulatedReplies> simulate(const Model& model, Session& session,
                                           const SessionOptions& options,
                                           const BenchDrafter& drafter, double acceptance) {
  if (session.exact_rows() == 1) fail("--acceptance: a step here can have only one row");
  auto source = drafter.files.has_model()
                    ? drafter.files.load_model(drafter.layout, drafter.tokenizer, options)
                    : make_head_source(*session.head());
  return std::make_unique<SimulatedReplies>(LanguageModel{model.info(), drafter.tokenizer, session},
                                            std::move(source), drafter.most_drafts, acceptance);
}

// Adds the peaks of memory, and any profile of one more repetition.
void finish(Measurement& result, const Model& model, Session& session, const BenchMethod& method,
            const std::function<void(std::string_view)>& phase,
            const std::function<void()>& repeat) {
  result.peak_host_bytes = peak_resident_bytes();
  for (const Device* device : model.devices())
    result.peak_device_bytes += device->peak_device_bytes();
  if (!method.profile) return;
  phase("profiling");
  session.profile_into(&result.profile);
  repeat();
  std::ranges::sort(result.profile, std::greater(), &KernelProfile::seconds);
}

}  // namespace

std::string BenchTest::speculation() const {
  if (!acceptance) return "";
  if (generated == 0) return ", " + drafter;
  return fmt::format(", {} at a simulated {:g}%", drafter, *acceptance * 100);
}

std::string BenchTest::kind() const {
  if (rows > 0) return fmt::format("rows{}", rows);
  if (streams > 0) return fmt::format("tg{} x{}", generated, streams);
  if (generated == 0) return fmt::format("pp{}{}", prompt, speculation());
  return (prompt == 0 ? "" : fmt::format("pp{}+", prompt)) +
         fmt::format("tg{}{}", generated, speculation());
}

std::string BenchTest::name() const {
  return depth == 0 ? kind() : fmt::format("{} @ d{}", kind(), depth);
}

double Measurement::bytes_per_second() const { return weight_bytes / mean(seconds); }

Measurement measure(const gguf::File& file, const Model& model, const ComputeOptions& compute,
                    const BenchTest& test, const BenchMethod& method, const BenchDrafter* drafter,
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
  const auto replies =
      test.acceptance ? simulate(model, session, options, *drafter, *test.acceptance) : nullptr;
  Reply reply;
  const auto repeat = [&](int generated) {
    session.rewind(test.depth);
    const Stopwatch stopwatch;
    workload.read_prompt(test.prompt);
    if (replies && generated > 0) {
      reply = replies->generate(workload.any_token(), generated);
    } else {
      workload.generate(generated, std::max(test.rows, 1));
    }
    return stopwatch.seconds();
  };

  if (method.warm_up) {
    phase("warming up");
    // A drafter has steps of many sizes to build kernels for, and then their costs to learn.
    for (int rows = 2; replies && rows <= std::min(test.generated / 2, session.exact_rows());
         ++rows) {
      session.rewind(test.depth);
      workload.generate(2 * rows, rows);
    }
    for (int i = 0; replies && i < drafting_warm_ups; ++i) repeat(test.generated);
    repeat(std::min(test.generated, 1));
  }
  Measurement result;
  for (int i = 1; i <= method.repetitions; ++i) {
    phase(fmt::format("run {}/{}", i, method.repetitions));
    result.seconds.push_back(repeat(test.generated));
    result.rates.push_back((test.prompt + test.generated) / result.seconds.back());
    result.drafted_tokens += reply.drafted_tokens;
    result.accepted_tokens += reply.accepted_tokens;
  }
  result.weight_bytes = double(model.info().bytes_per_token) *
                        (count_steps(test, compute.logical_batch, options.batch) -
                         double(result.accepted_tokens) / method.repetitions);
  finish(result, model, session, method, phase, [&] { repeat(test.generated); });
  return result;
}

Measurement measure_streams(const gguf::File& file, const Model& model,
                            const ComputeOptions& compute, const BenchTest& test,
                            const BenchMethod& method, const Room& room,
                            const std::function<void(std::string_view)>& phase) {
  SessionOptions options = compute.session_options();
  options.context = test.depth + test.generated;
  Session session(model, options);
  session.runner().pool().set_limits(room);
  const Tokenizer tokenizer(file.metadata());
  Workload workload(file, model, session, compute.logical_batch);
  Measurement result{.weight_bytes = double(model.info().bytes_per_token) * test.generated};
  const auto repeat = [&] {
    return time_streams(
        {model.info(), tokenizer, session}, test.streams, test.depth, test.generated,
        [&] { return workload.any_token(); }, [&] { result.profile.clear(); });
  };
  for (int i = method.warm_up ? 0 : 1; i <= method.repetitions; ++i) {
    phase(i == 0 ? "warming up" : fmt::format("run {}/{}", i, method.repetitions));
    const double seconds = repeat();
    if (i == 0) continue;
    result.seconds.push_back(seconds);
    result.rates.push_back(double(test.streams) * test.generated / seconds);
  }
  finish(result, model, session, method, phase, repeat);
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
