#include "engine/files/convert/architecture.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gannet::convert {
namespace {

// What a family calls its tensors, and transformers' defaults for its config.json.
struct Family {
  std::string_view name;
  std::string_view final_norm, final_norm_in_gguf;
  std::string_view mixer_norm, ffn_norm;
  std::string_view attention_output;
  std::string_view q_norm, k_norm;  // Empty where there are none.
  std::string_view gate, up, down;
  std::string_view epsilon_key;
  double epsilon, rope_base;
  bool tied;
};

constexpr Family like_llama(std::string_view name, std::string_view q_norm = {},
                            std::string_view k_norm = {}) {
  return {.name = name,
          .final_norm = "model.norm",
          .final_norm_in_gguf = "output_norm",
          .mixer_norm = "input_layernorm",
          .ffn_norm = "post_attention_layernorm",
          .attention_output = "self_attn.o_proj",
          .q_norm = q_norm,
          .k_norm = k_norm,
          .gate = "mlp.gate_proj",
          .up = "mlp.up_proj",
          .down = "mlp.down_proj",
          .epsilon_key = "rms_norm_eps",
          .epsilon = 1e-6,
          .rope_base = 1e4,
          .tied = false};
}

constexpr Family smollm3() {
  Family family = like_llama("smollm3");
  family.rope_base = 2e6;
  family.tied = true;
  return family;
}

constexpr Family families[] = {
    like_llama("llama"),
    smollm3(),
    like_llama("qwen2"),
    like_llama("qwen3", "self_attn.q_norm", "self_attn.k_norm"),
    {.name = "lfm2",
     .final_norm = "model.embedding_norm",
     .final_norm_in_gguf = "token_embd_norm",
     .mixer_norm = "operator_norm",
     .ffn_norm = "ffn_norm",
     .attention_output = "self_attn.out_proj",
     .q_norm = "self_attn.q_layernorm",
     .k_norm = "self_attn.k_layernorm",
     .gate = "feed_forward.w1",
     .up = "feed_forward.w3",
     .down = "feed_forward.w2",
     .epsilon_key = "norm_eps",
     .epsilon = 1e-5,
     .rope_base = 1e6,
     .tied = true},
};

const Family& find_family(const Node& config) {
  const Node type = config["model_type"];
  // Mistral is Llama with a sliding window, which its later models leave out.
  const std::string name = type.is("mistral") ? "llama" : type.string();
  const Family* family = std::ranges::find(families, name, &Family::name);
  if (family == std::end(families)) {
    type.refuse("is {}; only llama, mistral, smollm3, qwen2, qwen3 and lfm2 can be converted",
                type.string());
  }
  return *family;
}

// transformers 5 renamed it.
Node rope_settings(const Node& config) {
  const Node old = config["rope_scaling"];
  return old && !old.members().empty() ? old : config["rope_parameters"];
}

// Settings that no family here has. A model that sets one and still calls itself llama runs on code
// of its own, which computes something else.
void refuse_foreign_settings(const Node& config) {
  const auto refuse_if = [](const Node& setting, bool is_set) {
    if (setting && is_set) setting.refuse("has a value that cannot be converted");
  };
  for (const char* key : {"embedding_multiplier", "residual_multiplier", "logits_scaling",
                          "logit_scale", "scale_emb"}) {
    refuse_if(config[key], config[key].real_or(1) != 1);
  }
  for (const char* key :
       {"attention_multiplier", "query_pre_attn_scalar", "scale_depth", "attn_logit_softcapping",
        "final_logit_softcapping", "clip_qkv", "attention_chunk_size"}) {
    refuse_if(config[key], true);
  }
  for (const char* key : {"rope_interleaved", "use_bidirectional_attention"}) {
    refuse_if(config[key], config[key].flag_or(false));
  }
  refuse_if(config["is_causal"], !config["is_causal"].flag_or(true));

  // A GGUF file cannot say which layers have no RoPE: for SmolLM3 it is always every fourth.
  const bool skips_rope = config["model_type"].is("smollm3");
  const Node rotates = config["no_rope_layers"], interval = config["no_rope_layer_interval"];
  refuse_if(rotates, !skips_rope);
  refuse_if(interval, skips_rope && !rotates && interval.count_or(4) != 4);
  int layer = 0;
  for (const Node& flag : rotates.elements())
    refuse_if(flag, (flag.natural() == 0) != (++layer % 4 == 0));
}

void refuse_sliding_windows(const Node& config) {
  // Qwen's files give a window's size even when they do not use one.
  const Node used = config["use_sliding_window"];
  const Node window = config["sliding_window"];
  if (used.flag_or(false)) used.refuse("has a value that cannot be converted");
  if (window && !used && !config["model_type"].string().starts_with("qwen") &&
      window.count() < config["max_position_embeddings"].count()) {
    window.refuse("has a value that cannot be converted");
  }
  for (const Node& type : config["layer_types"].elements()) {
    if (!type.is("full_attention") && !type.is("conv")) {
      type.refuse("is {}, which cannot be converted", type.string());
    }
  }
}

void check_rope(const Node& config) {
  const Node rope = rope_settings(config);
  const Node rotated = rope["partial_rotary_factor"].otherwise(config["partial_rotary_factor"]);
  if (rotated.real_or(1) != 1) rotated.refuse("has a value that cannot be converted");
  if (!rope) return;
  const Node type = rope["rope_type"].otherwise(rope["type"]);
  const bool is_llamas = type.is("llama3") && find_family(config).name == "llama";
  if (type && !type.is("default") && !type.is("linear") && !type.is("yarn") && !is_llamas) {
    type.refuse("is {}, which cannot be converted", type.string());
  }
  // `mscale` counts only beside `mscale_all_dim`, and `finetuned` never.
  constexpr std::string_view known[] = {"rope_type",
                                        "type",
                                        "rope_theta",
                                        "factor",
                                        "original_max_position_embeddings",
                                        "beta_fast",
                                        "beta_slow",
                                        "low_freq_factor",
                                        "high_freq_factor",
                                        "partial_rotary_factor",
                                        "mscale",
                                        "finetuned"};
  for (const auto& [key, value] : rope.members()) {
    if (key == "truncate" ? !value.flag_or(true) : value && std::ranges::count(known, key) == 0) {
      value.refuse("has a value that cannot be converted");
    }
  }
}

// A base model that was saved without its head has no "model." in its names.
Checkpoint with_model_prefix(Checkpoint checkpoint) {
  if (!checkpoint.contains("embed_tokens.weight")) return checkpoint;
  Checkpoint renamed;
  for (auto& [name, tensor] : checkpoint) {
    renamed.emplace(name.starts_with("lm_head.") ? name : "model." + name, std::move(tensor));
  }
  return renamed;
}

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

class Planner {
 public:
  Planner(const std::filesystem::path& folder, const Node& config, gguf::Writer& writer)
      : folder_(folder.string()),
        config_(config),
        writer_(writer),
        family_(find_family(config)),
        rope_(rope_settings(config)),
        layers_(config["num_hidden_layers"].count()),
        width_(config["hidden_size"].count()),
        heads_(config["num_attention_heads"].count()),
        kv_heads_(config["num_key_value_heads"].count_or(heads_)),
        head_size_(config["head_dim"].count_or(family_.name == "qwen3" ? 128 : width_ / heads_)),
        vocabulary_size_(config["vocab_size"].count()) {
    if (head_size_ == 0 || head_size_ % 2 != 0) config_.refuse("gives heads of {}", head_size_);
    unused_ = with_model_prefix(read_safetensors(folder));
  }

  Architecture run() {
    plan_ends();
    const int64_t ffn_width = feed_forward_width();
    std::vector<int32_t> kv_heads;  // LFM2 marks a convolution layer with 0.
    for (uint32_t layer = 0; layer < layers_; ++layer) {
      source_prefix_ = fmt::format("model.layers.{}.", layer);
      prefix_ = fmt::format("blk.{}.", layer);
      const bool convolves = is_lfm2() && unused_.contains(source_prefix_ + "conv.conv.weight");
      kv_heads.push_back(convolves ? 0 : kv_heads_);
      plan_weight(family_.mixer_norm, "attn_norm", {width_});
      convolves ? plan_convolution() : plan_attention();
      plan_weight(family_.ffn_norm, "ffn_norm", {width_});
      plan_linear(family_.gate, "ffn_gate", ffn_width, width_);
      plan_linear(family_.up, "ffn_up", ffn_width, width_);
      plan_linear(family_.down, "ffn_down", width_, ffn_width);
    }
    for (const auto& [name, tensor] : unused_) {
      if (name.ends_with("rotary_emb.inv_freq")) continue;  // Old checkpoints store this constant.
      fail("{}: tensor {} has no place in a {} model", tensor.file, name, family_.name);
    }
    set_sizes(ffn_width, kv_heads);
    set_rope();
    return {std::string(family_.name), vocabulary_size_, std::move(planned_)};
  }

 private:
  bool is_lfm2() const { return family_.name == "lfm2"; }
  bool is_llama() const { return family_.name == "llama" || family_.name == "smollm3"; }
  bool is_tied() const {
    const Node tied = config_["tie_word_embeddings"];
    return (is_lfm2() ? config_["tie_embedding"].otherwise(tied) : tied).flag_or(family_.tied);
  }
  uint32_t taps() const { return config_["conv_L_cache"].count_or(3); }

  template <typename T>
  void set(std::string_view key, const T& value) {
    writer_.set(fmt::format("{}.{}", family_.name, key), value);
  }

  const StoredTensor& find(const std::string& source_name) const {
    const auto entry = unused_.find(source_name);
    if (entry == unused_.end()) fail("{}: tensor {} is missing", folder_, source_name);
    return entry->second;
  }

  // LFM2's config.json gives a width that the model then shrinks and rounds.
  int64_t feed_forward_width() const {
    if (!is_lfm2()) return config_["intermediate_size"].count();
    const StoredTensor& gate = find(fmt::format("model.layers.0.{}.weight", family_.gate));
    return gate.shape.empty() ? 0 : gate.shape.front();
  }

  void plan(const std::string& source_name, std::string name, const std::vector<int64_t>& shape,
            int64_t interleaved_head_size = 0) {
    const StoredTensor& source = find(source_name);
    if (source.shape != shape) {
      fail("{}: tensor {} has the shape [{}], but config.json implies [{}]", source.file,
           source_name, fmt::join(source.shape, ", "), fmt::join(shape, ", "));
    }
    planned_.push_back({std::move(name), source_name, source, interleaved_head_size});
    unused_.erase(source_name);
  }

  void plan_weight(std::string_view source, std::string_view name,
                   const std::vector<int64_t>& shape, int64_t interleaved_head_size = 0) {
    plan(fmt::format("{}{}.weight", source_prefix_, source),
         fmt::format("{}{}.weight", prefix_, name), shape, interleaved_head_size);
  }

  // Llama's matrices have the biases that config.json gives them, and Qwen2's Q, K and V have one.
  void plan_linear(std::string_view source, std::string_view name, int64_t rows, int64_t columns) {
    const bool rotated = name == "attn_q" || name == "attn_k";
    const int64_t interleaved_head_size = is_llama() && rotated ? head_size_ : 0;
    plan_weight(source, name, {rows, columns}, interleaved_head_size);
    const std::string bias = fmt::format("{}{}.bias", source_prefix_, source);
    if (is_llama()
            ? config_[name.starts_with("attn") ? "attention_bias" : "mlp_bias"].flag_or(false)
            : family_.name == "qwen2" && (rotated || name == "attn_v")) {
      plan(bias, fmt::format("{}{}.bias", prefix_, name), {rows}, interleaved_head_size);
    }
  }

  void plan_ends() {
    plan_weight("model.embed_tokens", "token_embd", {vocabulary_size_, width_});
    // Some tied checkpoints carry a copy of the embeddings.
    const auto head = unused_.find("lm_head.weight");
    if (head != unused_.end() && std::ranges::equal(head->second.data, planned_[0].source.data)) {
      unused_.erase(head);
    } else if (head != unused_.end() || !is_tied()) {
      plan_weight("lm_head", "output", {vocabulary_size_, width_});
    }
    plan_weight(family_.final_norm, family_.final_norm_in_gguf, {width_});
  }

  void plan_attention() {
    const int64_t query_width = int64_t{heads_} * head_size_;
    const int64_t key_width = int64_t{kv_heads_} * head_size_;
    plan_linear("self_attn.q_proj", "attn_q", query_width, width_);
    plan_linear("self_attn.k_proj", "attn_k", key_width, width_);
    plan_linear("self_attn.v_proj", "attn_v", key_width, width_);
    if (!family_.q_norm.empty()) {
      plan_weight(family_.q_norm, "attn_q_norm", {head_size_});
      plan_weight(family_.k_norm, "attn_k_norm", {head_size_});
    }
    plan_linear(family_.attention_output, "attn_output", width_, query_width);
  }

  void plan_convolution() {
    plan_linear("conv.in_proj", "shortconv.in_proj", 3 * width_, width_);
    plan_weight("conv.conv", "shortconv.conv", {width_, 1, taps()});
    plan_linear("conv.out_proj", "shortconv.out_proj", width_, width_);
  }

  void set_sizes(uint32_t ffn_width, const std::vector<int32_t>& kv_heads) {
    writer_.set("general.architecture", family_.name);
    set("block_count", layers_);
    set("vocab_size", vocabulary_size_);
    set("embedding_length", width_);
    set("feed_forward_length", ffn_width);
    set("attention.head_count", heads_);
    set("attention.key_length", head_size_);
    set("attention.value_length", head_size_);
    set("attention.layer_norm_rms_epsilon",
        float(config_[family_.epsilon_key].real_or(family_.epsilon)));
    if (is_lfm2()) {
      set("attention.head_count_kv", kv_heads);
      set("shortconv.l_cache", taps());
    } else {
      set("attention.head_count_kv", kv_heads_);
    }
  }

  void set_rope() {
    const double base = rope_["rope_theta"]
                            .otherwise(config_["rope_theta"])
                            .otherwise(config_["rope_parameters"]["rope_theta"])
                            .real_or(family_.rope_base);
    uint32_t context = config_["max_position_embeddings"].count();
    constexpr std::string_view original_key = "original_max_position_embeddings";
    const uint32_t original =
        config_[original_key].otherwise(rope_[original_key]).count_or(context);
    set("rope.freq_base", float(base));
    set("rope.dimension_count", head_size_);

    const Node type = rope_["rope_type"].otherwise(rope_["type"]);
    if (type.is("llama3")) {
      const std::vector<float> divisors = llama3_divisors(rope_, base, original, head_size_);
      writer_.add_tensor("rope_freqs.weight", Format::F32, {int64_t(divisors.size())},
                         std::as_bytes(std::span(divisors)));
    } else if (type.is("linear") || type.is("yarn")) {
      set("rope.scaling.type", type.string());
      set("rope.scaling.factor", float(rope_["factor"].real()));
    }
    if (type.is("yarn")) {
      set("rope.scaling.original_context_length", original);
      set("rope.scaling.yarn_beta_fast", float(rope_["beta_fast"].real_or(32)));
      set("rope.scaling.yarn_beta_slow", float(rope_["beta_slow"].real_or(1)));
      context = uint32_t(std::clamp(original * rope_["factor"].real(), double(context), 0x1p30));
    }
    set("context_length", context);
  }

  std::string folder_;
  Node config_;
  gguf::Writer& writer_;
  const Family& family_;
  Node rope_;
  uint32_t layers_, width_, heads_, kv_heads_, head_size_, vocabulary_size_;
  Checkpoint unused_;
  std::vector<PlannedTensor> planned_;
  std::string source_prefix_, prefix_;  // Of the layer in hand.
};

}  // namespace

void check_supported(const Node& config) {
  find_family(config);
  if (const Node quantized = config["quantization_config"]) {
    quantized.refuse("is set: convert the original weights, not quantized ones");
  }
  if (const Node activation = config["hidden_act"]; activation && !activation.is("silu")) {
    activation.refuse("is {:?}; only silu can be converted", activation.string());
  }
  refuse_foreign_settings(config);
  refuse_sliding_windows(config);
  check_rope(config);
}

Architecture convert_architecture(const std::filesystem::path& folder, const Node& config,
                                  gguf::Writer& writer) {
  check_supported(config);
  return Planner(folder, config, writer).run();
}

}  // namespace gannet::convert
