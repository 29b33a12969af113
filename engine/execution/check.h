// Judges a device by the reference, on a whole model. An error is |a - b| / |b| in the L2 norm,
// with b the reference's answer; it is infinite if the device's is not finite.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/execution/model.h"
#include "engine/execution/session.h"

namespace gannet {

struct CheckOptions {
  int batch_tokens = 40;   // Run in one step,
  int single_tokens = 6;   // and then these, a step each.
  SessionOptions session;  // For its fusion and cache formats.
  // Limits widen to what the rounding of inputs explains. Without this a right kernel can fail: on
  // a trained model's outliers, on a few sums that are near zero, or on experts that nearly tie.
  bool allow_rounding = true;
};

// One output of a command at one step, against the reference's from the same inputs.
struct CommandError {
  std::string command;  // With its formats and shape.
  size_t index = 0;     // In the plan.
  int position = 0;     // Of the step's first token.
  double error = 0;
  double limit = 0;
};

struct CheckPass {
  std::string name;                 // "batch" or "token by token".
  int compared = 0;                 // Outputs.
  std::vector<CommandError> worst;  // Against its limit, for each distinct `command` in order.
  std::optional<CommandError> first_failure;
  double logit_error = 0;             // Against the whole model on the reference.
  std::optional<double> logit_limit;  // Only if no weight or cache is quantized.

  bool passed() const { return !first_failure && (!logit_limit || logit_error <= *logit_limit); }
};

// Usually `[&](Device& device) { return load_model(file, device); }`.
using ModelLoader = std::function<std::unique_ptr<Model>(Device&)>;

std::vector<CheckPass> check_device(const ModelLoader& load, Device& device,
                                    const CheckOptions& options = {});

}  // namespace gannet
