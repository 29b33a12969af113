#include "engine/tuning/tuner.h"

#include <algorithm>

#include "kernels/base/log.h"
#include "kernels/reference/checked_device.h"

namespace gannet {
namespace {

using Serves = TuningField::Serves;
using Outputs = std::vector<std::vector<float>>;

constexpr double worthwhile = 0.95;  // Of the time. Less of a gain may be noise.

// Holds one GPU's specimen, on which tunings are tried.
class Workbench {
 public:
  Workbench(const Subject& subject, Device& gpu)
      : subject_(subject),
        gpu_(gpu),
        specimen_(subject, subject.commands_for(gpu), gpu, Specimen::Size::Real),
        generation_(specimen_, Speed::generation_shape),
        drafts_(specimen_, {4, Speed::generation_shape.position, Speed::generation_shape.pages}),
        prompt_(specimen_, Speed::prompt_shape),
        untuned_generation_(outputs_of(generation_, 0)),
        untuned_prompt_(outputs_of(prompt_, last_prompt_row)) {}

  // The product of the times of the steps that it serves.
  double score(const Tuning& tuning, Serves serves, bool may_recall = false) {
    double& product = scores_[{to_text(tuning), serves}];
    if (may_recall && product != 0) return product;
    gpu_.tune(tuning);
    product = 1;
    for (Trial* trial : {&generation_, &prompt_}) {
      if (serves == (trial == &prompt_ ? Serves::Generation : Serves::Prompts)) continue;
      trial->compile();
      product *= trial->seconds();
    }
    return product;
  }

  bool is_sound(const Tuning& tuning) {
    gpu_.tune(tuning);
    const Outputs alone = outputs_of(generation_, 0);
    return outputs_of(drafts_, 0) == alone && are_close(alone, untuned_generation_) &&
           are_close(outputs_of(prompt_, last_prompt_row), untuned_prompt_) &&
           !find_wrong_command(subject_, gpu_);
  }

 private:
  static constexpr int last_prompt_row = Speed::prompt_shape.rows - 1;

  static Outputs outputs_of(Trial& trial, int row) {
    trial.compile();
    trial.run();
    return trial.outputs(row);
  }

  bool are_close(const Outputs& found, const Outputs& expected) const {
    for (size_t i = 0; i < found.size(); ++i) {
      if (relative_error(found[i], expected[i]) > error_limit(prompt_.commands()[i])) return false;
    }
    return true;
  }

  const Subject& subject_;
  Device& gpu_;
  const Specimen specimen_;
  Trial generation_, drafts_, prompt_;
  const Outputs untuned_generation_, untuned_prompt_;
  std::map<std::pair<std::string, Serves>, double> scores_;
};

// A first win is tried again, beside the best so far, since the machine's speed may have changed.
bool improves(Workbench& bench, const Tuning& tried, const Tuning& best, Serves serves) try {
  for (int round = 0; round < 2; ++round) {
    const double ratio = bench.score(tried, serves) / bench.score(best, serves, round == 0);
    log_info("{}: {:.2f} of the time", to_text(tried), ratio);
    if (ratio > worthwhile) return false;
  }
  return bench.is_sound(tried);
} catch (const DeviceLost&) {
  throw;
} catch (const Error& misfit) {
  log_info("{}: {}", to_text(tried), misfit.what());
  return false;
}

}  // namespace

TuningResult tune_gpu(const DeviceRequest& request, std::unique_ptr<Device> gpu,
                      const std::function<void(double, const std::string&)>& progress) {
  const DeviceInfo first = gpu->info();
  const Subject& subject = request.subject;
  TuningResult result{prove(request, gpu)};
  Findings& found = result.findings;
  if (!found.is_right) fail("{} gives wrong answers in {}", first.name, found.wrong_command);
  result.before = measure_speed(subject, *gpu);

  for (const std::string& feature : optional_features(gpu->info())) {
    progress(0, "without " + feature);
    std::vector<std::string> features_off = found.features_off;
    features_off.push_back(feature);
    std::unique_ptr<Device> plainer = request.reopen(first, features_off);
    const auto is_faster = [&] {
      return measure_speed(subject, *plainer).turn_seconds() <
             worthwhile * measure_speed(subject, *gpu).turn_seconds();
    };
    if (!is_faster() || find_wrong_command(subject, *plainer) || !is_faster()) continue;
    found.features_off = std::move(features_off);
    gpu = std::move(plainer);
  }

  std::vector<std::pair<const TuningField*, int>> tries;
  for (const TuningField& field : tuning_fields()) {
    for (const int value : field.candidates) tries.emplace_back(&field, value);
  }
  Workbench bench(subject, *gpu);
  for (size_t i = 0; i < tries.size(); ++i) {
    const auto [field, value] = tries[i];
    progress(double(i) / double(tries.size()), fmt::format("{}={}", field->name, value));
    Tuning tried = found.tuning;
    tried.*field->member = value;
    if (improves(bench, tried, found.tuning, field->serves)) found.tuning = tried;
  }
  gpu->tune(found.tuning);
  result.after = measure_speed(subject, *gpu);
  found.remember(first, subject);
  return result;
}

}  // namespace gannet
