#include "engine/execution/check.h"

#include <algorithm>
#include <limits>
#include <random>

#include "kernels/operands.h"
#include "kernels/reference/checked_device.h"
#include "kernels/reference/reference_device.h"

namespace gannet {
namespace {

// With quantized weights or cache, right answers can differ by far more: a network amplifies the
// rounding of its activations.
constexpr double float_logit_limit = 1e-2;

// Judges each output of each step by itself, so that no sound one can hide a wrong one.
void add_comparison(CheckPass& pass, const Comparison& c) {
  const CommandError found{describe(c.command), c.index, c.position,
                           relative_error(c.actual, c.expected), c.limit};
  ++pass.compared;
  if (found.error > found.limit && !pass.first_failure) pass.first_failure = found;
  const auto known = std::ranges::find(pass.worst, found.command, &CommandError::command);
  if (known == pass.worst.end()) {
    pass.worst.push_back(found);
  } else if (found.error / found.limit > known->error / known->limit) {
    *known = found;
  }
}

// The logits of the whole model, unfused on the reference, for the last `outputs` tokens.
struct ReferenceRun {
  const ModelLoader& load;
  SessionOptions options;
  std::span<const Token> tokens;
  int outputs;

  std::vector<float> logits(uint32_t rounding_seed = 0) const {
    const auto device = open_reference_device(rounding_seed);
    const auto model = load(*device);
    SessionOptions unfused = options;
    unfused.fuse = false;
    Session session(*model, unfused);
    session.evaluate(tokens, outputs);
    return {session.logits().begin(), session.logits().end()};
  }
};

// A network may amplify rounding, above all where that tips a choice between experts that nearly
// tie. So the limit is twice as far as rounding moves the reference's own logits, which are
// `expected` and start at `first`. About every other trial tips a given tie.
double rounded_logit_limit(const ReferenceRun& reference, std::span<const float> expected,
                           size_t first, double error) {
  constexpr uint32_t trials = 16;
  double limit = float_logit_limit;
  for (uint32_t seed = 1; seed <= trials && error > limit; ++seed) {
    const std::vector<float> moved = reference.logits(seed);
    limit = std::max(limit, 2 * relative_error(std::span(moved).subspan(first), expected));
  }
  return limit;
}

struct PassShape {
  const char* name;
  int steps;
  int tokens;   // In each step,
  int outputs;  // and how many of them need logits.
};

// Goes on through `tokens`. `expected` has the logits of all the pass's steps.
void run_pass(Session& session, CheckPass& pass, const PassShape& shape,
              std::span<const Token> tokens, std::span<const float> expected) {
  RelativeError logit_error;
  try {
    for (int i = 0; i < shape.steps; ++i) {
      session.evaluate(tokens.subspan(session.tokens().size(), shape.tokens), shape.outputs);
      logit_error.add(session.logits(), expected.first(session.logits().size()));
      expected = expected.subspan(session.logits().size());
    }
    pass.logit_error = logit_error.value();
  } catch (const Error&) {
    // Logits that are not finite empty the session. The command at fault says more than they do.
    if (!pass.first_failure) throw;
    pass.logit_error = std::numeric_limits<double>::infinity();
  }
}

}  // namespace

std::vector<CheckPass> check_device(const ModelLoader& load, Device& device,
                                    const CheckOptions& options) {
  if (options.batch_tokens < 1 || options.single_tokens < 1) {
    fail("a check needs at least one token in its batch, and one after it");
  }
  std::vector<CheckPass> passes;
  const auto checked = open_checked_device(
      device, [&](const Comparison& c) { add_comparison(passes.back(), c); },
      options.allow_rounding);
  const std::unique_ptr<Model> model = load(*checked);

  std::vector<Token> tokens(options.batch_tokens + options.single_tokens);
  std::mt19937 random(1);
  for (Token& token : tokens) token = Token(random() % model->info().vocabulary_size);
  // Fewer than the batch, so that the last commands read only the last rows.
  const int batch_outputs = std::min(12, (options.batch_tokens + 1) / 2);
  SessionOptions settings = options.session;
  settings.context = settings.batch = int(tokens.size());
  const ReferenceRun reference{load, settings, tokens, batch_outputs + options.single_tokens};
  const std::vector<float> logits = reference.logits();
  const bool all_float = !model->info().quantized && !info(settings.key_cache).quantized() &&
                         !info(settings.value_cache).quantized();

  settings.keep_activations = true;
  Session session(*model, settings);
  size_t first = 0;
  for (const PassShape& shape : {PassShape{"batch", 1, options.batch_tokens, batch_outputs},
                                 {"token by token", options.single_tokens, 1, 1}}) {
    CheckPass& pass = passes.emplace_back(CheckPass{.name = shape.name});
    const auto expected = std::span(logits).subspan(
        first, size_t(shape.steps) * shape.outputs * model->info().vocabulary_size);
    run_pass(session, pass, shape, tokens, expected);
    if (all_float) {
      pass.logit_limit = options.allow_rounding && !pass.first_failure
                             ? rounded_logit_limit(reference, expected, first, pass.logit_error)
                             : float_logit_limit;
    }
    first += expected.size();
    if (session.tokens().empty()) break;
  }
  return passes;
}

}  // namespace gannet
