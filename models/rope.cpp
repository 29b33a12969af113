#include "models/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gannet {
namespace {

// YaRN leaves alone the pairs that turn many times over the original context, slows in full those
// that hardly turn, and blends the ones between. Returns each pair's share of the slowing.
std::vector<double> yarn_ramp(Loader& file, int turned, double base) {
  const int original = original_context(file);
  const auto pair_that_turns = [&](double times) {
    return turned * std::log(original / (2 * std::numbers::pi * times)) / (2 * std::log(base));
  };
  const double fast = pair_that_turns(file.real("rope.scaling.yarn_beta_fast", 32));
  const double slow = pair_that_turns(file.real("rope.scaling.yarn_beta_slow", 1));
  const bool truncates = file.count("rope.scaling.yarn_truncate", 1, 0) != 0;
  const double first = std::max(0.0, truncates ? std::floor(fast) : fast);
  const double last = std::min(turned - 1.0, truncates ? std::ceil(slow) : slow);
  const double extrapolation = file.real("rope.scaling.yarn_ext_factor", 1);
  std::vector<double> shares(turned / 2);
  for (int i = 0; i < turned / 2; ++i) {
    const double ramp = std::clamp((i - first) / std::max(0.001, last - first), 0.0, 1.0);
    shares[i] = std::lerp(1.0, ramp, extrapolation);
  }
  return shares;
}

// YaRN's factor on the cosine and the sine.
double yarn_magnitude(Loader& file, double factor, bool magnified) {
  const double growth = 0.1 * std::log(factor);
  const double usual =
      magnified ? (1 + growth) / (1 + growth * file.real("rope.scaling.yarn_log_multiplier", 0))
                : 1;
  // Converters write two things under this key: a factor on the usual magnitude, which checkpoints
  // use to lessen it, and a magnitude in its place.
  const double given = file.real("rope.scaling.yarn_attn_factor", 1);
  if (given == 0 || std::abs(given - usual) < 1e-3) return usual;
  if (given > 1) {
    fail("rope.scaling.yarn_attn_factor is {:g}, which may replace YaRN's {:.4f} or multiply it",
         given, usual);
  }
  return usual * given;
}

}  // namespace

int original_context(Loader& file) {
  return file.count("rope.scaling.original_context_length", file.count("context_length"));
}

Rotation load_rotation(Loader& file, const RopeStyle& style, int head_size) {
  const std::string suffix = style.sliding ? "_swa" : "";
  const int turned = file.count("rope.dimension_count" + suffix, head_size);
  if (turned % 2 != 0 || turned > head_size) {
    fail("{} values cannot be rotated in pairs in a head of {}", turned, head_size);
  }
  const double base = file.real("rope.freq_base" + suffix, 10000);
  const std::string_view scaling =
      style.sliding ? "none" : file.text("rope.scaling.type", "linear");
  if (scaling != "none" && scaling != "linear" && scaling != "yarn") {
    fail("gannet runs linear and yarn rope scaling, but not {}", scaling);
  }
  double factor = file.real("rope.scaling.factor", file.real("rope.scale_linear", 1));
  if (factor == 0 || scaling == "none") factor = 1;

  double magnitude = file.real("rope.scaling.attn_factor", 1);
  std::vector<double> slowed(turned / 2, 1);
  if (scaling == "yarn") {
    slowed = yarn_ramp(file, turned, base);
    magnitude *= yarn_magnitude(file, factor, style.magnified);
  }
  std::vector<float> divisors(turned / 2, 1);
  if (!style.sliding && file.has("rope_freqs.weight")) {
    divisors = file.values("rope_freqs.weight", {turned / 2});
  }

  std::vector<float> frequencies(turned / 2);
  for (int i = 0; i < turned / 2; ++i) {
    const double unscaled = std::pow(base, -2.0 * i / turned) / divisors[i];
    frequencies[i] = float(unscaled * std::lerp(1.0, 1 / factor, slowed[i]));
    if (!std::isfinite(frequencies[i]))
      fail("the rope settings give a frequency that is not finite");
  }
  return {style.pairs, file.add(frequencies), float(magnitude)};
}

}  // namespace gannet
