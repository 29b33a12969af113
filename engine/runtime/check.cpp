#include "engine/runtime/check.h"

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

void record(CheckPass& pass, const Comparison& c) {
  const CommandError found{describe(c.command), c.index, c.position,
                           relative_error(c.actual, c.expected), error_limit(c.command)};
  ++pass.compared;
  if (found.error > found.limit && !pass.first_failure) pass.first_failure = found;
  const auto known = std::ranges::find(pass.worst, found.command, &CommandError::command);
  if (known == pass.worst.end()) {
    pass.worst.push_back(found);
  } else if (found.error > known->error) {
    *known = found;
  }
}

// The relative error of a step's logits, which are then taken off the front of `expected`.
double logit_error(Session& session, std::span<const Token> tokens, int outputs,
                   std::span<const float>& expected) {
  session.evaluate(tokens, outputs);
  const std::span<const float> actual = session.logits();
  const double error = relative_error(actual, expected.first(actual.size()));
  expected = expected.subspan(actual.size());
  return error;
}

}  // namespace

std::vector<CheckPass> check_device(const ModelLoader& load, Device& device,
                                    const CheckOptions& options) {
  if (options.batch_tokens < 1 || options.single_tokens < 1) {
    fail("a check needs at least one token in its batch, and one after it");
  }
  std::vector<CheckPass> passes{{"batch"}};
  const auto checked =
      open_checked_device(device, [&](const Comparison& c) { record(passes.back(), c); });
  const std::unique_ptr<Model> model = load(*checked);

  std::vector<Token> tokens(options.batch_tokens + options.single_tokens);
  std::mt19937 random(1);
  for (Token& token : tokens) token = Token(random() % model->info().vocabulary_size);
  // Fewer than the batch, so that the last commands read only the last rows.
  const int batch_outputs = std::min(12, (options.batch_tokens + 1) / 2);

  SessionOptions settings = options.session;
  settings.context = settings.batch = int(tokens.size());
  const auto reference_device = open_reference_device();
  const std::unique_ptr<Model> reference_model = load(*reference_device);
  Session reference(*reference_model, {.context = settings.context,
                                       .fuse = false,
                                       .key_cache = settings.key_cache,
                                       .value_cache = settings.value_cache});
  reference.evaluate(tokens, batch_outputs + options.single_tokens);
  std::span<const float> expected = reference.logits();

  settings.keep_activations = true;
  Session session(*model, settings);
  const auto run = [&](std::span<const Token> step, int outputs) {
    CheckPass& pass = passes.back();
    pass.logit_error = std::max(pass.logit_error, logit_error(session, step, outputs, expected));
  };
  try {
    run(std::span(tokens).first(options.batch_tokens), batch_outputs);
    passes.push_back({"token by token"});
    for (const Token& token : std::span(tokens).last(options.single_tokens)) run({&token, 1}, 1);
  } catch (const Error&) {
    // Logits that are not finite end the run, and the command at fault says more than they do.
    if (!passes.back().first_failure) throw;
    passes.back().logit_error = std::numeric_limits<double>::infinity();
  }

  if (!model->info().quantized && !info(settings.key_cache).quantized() &&
      !info(settings.value_cache).quantized()) {
    for (CheckPass& pass : passes) pass.logit_limit = float_logit_limit;
  }
  return passes;
}

}  // namespace gannet
