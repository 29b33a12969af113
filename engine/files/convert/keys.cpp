#include "engine/files/convert/keys.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gannet::convert {
namespace {

using enum Family::Trait;

// Llama 3's scaling slows the long wavelengths by `factor`, leaves the short ones, and blends those
// between. GGUF stores it as a divisor of each pair's angle.
std::vector<float> llama3_divisors(const Node& rope, double base, double context,
                                   uint32_t head_size) {
  const double factor = rope["factor"].real();
  const double low = rope["low_freq_factor"].real();
  const double high = rope["high_freq_factor"].real();
  std::vector<float> divisors;
  for (uint32_t pair = 0; pair < head_size / 2; ++pair) {
    const double turns = context / (2 * std::numbers::pi * std::pow(base, 2.0 * pair / head_size));
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    divisors.push_back(float(1 / ((1 - kept) / factor + kept)));
  }
  return divisors;
}

class KeyWriter {
 public:
  KeyWriter(const Config& config, const Sizes& sizes, gguf::Writer& writer)
      : config_(config), family_(config.family), sizes_(sizes), writer_(writer) {}

  void write() {
    set_sizes();
    set_rope();
    if (sizes_.expert_width > 0) set_experts();
    if (family_.has(IsHybridQwen)) set_delta_nets();
    if (family_.has(IsLfm)) set_convolutions();
    if (family_.has(SeesImages)) set_rope_sections();
    if (family_.type == "lfm3") set_sliding_layers();
  }

 private:
  template <typename T>
  void set(std::string_view key, const T& value) {
    writer_.set(fmt::format("{}.{}", family_.architecture, key), value);
  }

  void set_sizes() {
    writer_.set("general.architecture", family_.architecture);
    const auto blocks = uint32_t(sizes_.attends.size());
    set("block_count", blocks);
    if (blocks > sizes_.layers) set("nextn_predict_layers", blocks - sizes_.layers);
    set("vocab_size", sizes_.vocabulary);
    set("embedding_length", sizes_.width);
    // Mixtral has no key for its experts' width.
    set("feed_forward_length",
        sizes_.feed_forward_width > 0 ? sizes_.feed_forward_width : sizes_.expert_width);
    set("attention.head_count", sizes_.heads);
    set("attention.head_count_kv", sizes_.kv_heads);
    set("attention.key_length", sizes_.head_size);
    set("attention.value_length", sizes_.head_size);
    const Node epsilon = config_[family_.has(IsLfm) ? "norm_eps" : "rms_norm_eps"];
    set("attention.layer_norm_rms_epsilon", float(epsilon.real_or(family_.epsilon)));
    const Node window = config_["sliding_window"];
    if (family_.has(ObeysWindow) && window &&
        window.count() < config_["max_position_embeddings"].count()) {
      set("attention.sliding_window", window.count());
    }
  }

  void set_divisors(const std::vector<float>& divisors) {
    writer_.add_tensor("rope_freqs.weight", Format::F32, {int64_t(divisors.size())},
                       std::as_bytes(std::span(divisors)));
  }

  void set_rope() {
    const Node rope = config_.rope();
    const double base = rope["rope_theta"]
                            .otherwise(config_["rope_theta"])
                            .otherwise(config_["rope_parameters"]["rope_theta"])
                            .real_or(family_.rope_base);
    uint32_t context = config_["max_position_embeddings"].count();
    constexpr std::string_view original_key = "original_max_position_embeddings";
    const uint32_t original = config_[original_key].otherwise(rope[original_key]).count_or(context);
    const auto turned = uint32_t(config_.rotated_share() * sizes_.head_size);
    set("rope.freq_base", float(base));
    set("rope.dimension_count", family_.type == "lfm3" ? sizes_.head_size : turned);

    const Node type = rope["rope_type"].otherwise(rope["type"]);
    if (type.is("llama3")) set_divisors(llama3_divisors(rope, base, original, sizes_.head_size));
    if (family_.type == "lfm3") {
      // The pairs past `turned` keep their places in the head, and do not turn.
      std::vector<float> divisors(turned / 2,
                                  type.is("proportional") ? float(rope["factor"].real_or(1)) : 1);
      divisors.resize(sizes_.head_size / 2, 1e30f);
      set_divisors(divisors);
    }
    if (type.is("linear") || type.is("yarn")) {
      set("rope.scaling.type", type.string());
      set("rope.scaling.factor", float(rope["factor"].real()));
    }
    if (type.is("yarn")) {
      set("rope.scaling.original_context_length", original);
      set("rope.scaling.yarn_beta_fast", float(rope["beta_fast"].real_or(32)));
      set("rope.scaling.yarn_beta_slow", float(rope["beta_slow"].real_or(1)));
      context = uint32_t(std::clamp(original * rope["factor"].real(), double(context), 0x1p30));
    }
    if (const Node growth = rope["llama_4_scaling_beta"]) {
      set("attention.temperature_scale", float(growth.real()));
      set("rope.scaling.original_context_length", original);
    }
    if (const Node lessening = rope["mscale_all_dim"]) {
      set("rope.scaling.yarn_log_multiplier", float(lessening.real()));
    }
    set("context_length", context);
  }

  // Text has one position on all the axes, so they change nothing, but llama.cpp wants four.
  void set_rope_sections() {
    std::vector<int32_t> sections;
    for (const Node& pairs : config_.rope()["mrope_section"].elements()) {
      sections.push_back(int32_t(pairs.integer(0, sizes_.head_size)));
    }
    if (sections.empty()) sections = {int32_t(config_.rotated_share() * sizes_.head_size) / 2};
    sections.resize(4);
    set("rope.dimension_sections", sections);
  }

  void set_experts() {
    set("expert_count", sizes_.experts);
    set("expert_used_count", config_["num_experts_per_tok"].count());
    set("expert_feed_forward_length", sizes_.expert_width);
    if (sizes_.shared_expert_width > 0) {
      set("expert_shared_feed_forward_length", sizes_.shared_expert_width);
    }
    const bool heeds_setting =
        family_.type == "qwen3_moe" || family_.type == "qwen3_next" || family_.has(IsLfm);
    if (heeds_setting && !config_["norm_topk_prob"].flag_or(family_.type != "qwen3_moe")) {
      set("expert_weights_norm", false);
    }
    if (!family_.has(IsLfm)) return;
    set("leading_dense_block_count", sizes_.dense_layers);
    set("expert_gating_func", uint32_t{2});  // Sigmoid.
    set("expert_weights_scale", float(config_["routed_scaling_factor"].real_or(1)));
  }

  void set_delta_nets() {
    set("ssm.conv_kernel", sizes_.taps);
    set("ssm.state_size", sizes_.delta_head_size);
    set("ssm.group_count", sizes_.delta_key_heads);
    set("ssm.time_step_rank", sizes_.delta_value_heads);
    set("ssm.inner_size", sizes_.delta_value_heads * sizes_.delta_head_size);
    const auto first_attention = std::find(sizes_.attends.begin(), sizes_.attends.end(), true);
    set("full_attention_interval", uint32_t(first_attention - sizes_.attends.begin() + 1));
    std::vector<bool> recurs = sizes_.attends;
    recurs.flip();
    set("attention.recurrent_layers", recurs);
  }

  void set_convolutions() {
    std::vector<int32_t> kv_heads(sizes_.attends.size());
    for (size_t i = 0; i < kv_heads.size(); ++i) {
      kv_heads[i] = sizes_.attends[i] ? int32_t(sizes_.kv_heads) : 0;
    }
    set("attention.head_count_kv", kv_heads);
    set("shortconv.l_cache", sizes_.taps);
  }

  void set_sliding_layers() {
    std::vector<bool> slides;
    const Node types = config_["layer_types"];
    for (const Node& type : types.elements()) slides.push_back(type.is("sliding_attention"));
    if (slides.size() != sizes_.layers) types.refuse("does not list every layer");
    set("attention.sliding_window_pattern", slides);
    set("attention.sliding_window", config_["sliding_window"].count_or(256));
    set("rope.freq_base_swa", float(config_.rope(true)["rope_theta"].real()));
  }

  const Config& config_;
  const Family& family_;
  const Sizes& sizes_;
  gguf::Writer& writer_;
};

}  // namespace

Sizes::Sizes(const Config& config)
    : layers(config["num_hidden_layers"].count()),
      width(config["hidden_size"].count()),
      heads(config["num_attention_heads"].count()),
      kv_heads(config["num_key_value_heads"].count_or(heads)),
      head_size(config["head_dim"].count_or(config.family.head_size > 0 ? config.family.head_size
                                                                        : width / heads)),
      vocabulary(config["vocab_size"].count()),
      taps(config.family.has(IsLfm) ? config["conv_L_cache"].count_or(3)
                                    : config["linear_conv_kernel_dim"].count_or(4)),
      experts(config["num_experts"].otherwise(config["num_local_experts"]).count_or(0)),
      delta_key_heads(config["linear_num_key_heads"].count_or(16)),
      delta_value_heads(config["linear_num_value_heads"].count_or(32)),
      delta_head_size(config["linear_key_head_dim"].count_or(128)) {
  if (head_size == 0 || head_size % 2 != 0) config.text.refuse("gives heads of {}", head_size);
  if (config["linear_value_head_dim"].count_or(128) != delta_head_size ||
      delta_value_heads % delta_key_heads != 0 || delta_head_size > 1024) {
    config.text.refuse("gives the delta nets heads that cannot be converted");
  }
}

void set_architecture_keys(const Config& config, const Sizes& sizes, gguf::Writer& writer) {
  KeyWriter(config, sizes, writer).write();
}

}  // namespace gannet::convert
