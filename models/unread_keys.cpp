#include "models/unread_keys.h"

#include <algorithm>

#include "kernels/base/error.h"
#include "kernels/base/strings.h"

namespace gannet {
namespace {

// Patterns of an architecture's keys that change nothing where they were not read. The list covers
// what the converters of llama.cpp and Ollama write for gannet's architectures.
constexpr const char* harmless[] = {
    // The tensors' names and shapes say the same.
    "vocab_size", "*feed_forward_length", "embedding_length_out", "leading_dense_block_count",
    "expert_shared_count", "moe_every_n_layers", "interleave_moe_layer_step",
    "full_attention_interval", "attention.recurrent_layers", "attention.head_count_kv",
    "attention.head_dim", "attention.key_length*", "attention.value_length*",
    "attention.q_lora_rank", "ssm.inner_size",
    // These are read wherever there is a layer with experts, or that kind of scaling.
    "expert_used_count", "expert_gating_func", "expert_group_count", "expert_group_used_count",
    "expert_weights_norm", "expert_weights_scale", "norm_top_k_prob", "rope.scaling.yarn_beta_*",
    "rope.scaling.yarn_ext_factor", "rope.scaling.yarn_attn_factor", "rope.scaling.yarn_truncate",
    "rope.scaling.yarn_log_multiplier", "rope.scaling.original_context_length",
    "attention.temperature_length",
    // Text has one position on all the axes of a rotation that is meant for images too.
    "rope.dimension_sections", "rope.section_order", "rope.mrope_*", "mrope_sections",
    // For other tasks.
    "vision.*", "audio.*", "mm.*", "*_token_id", "n_deepstack_layers", "pooling_type",
    "classifier.*", "decision.*",
    // Notes, and what converters have written whether or not the architecture has it.
    "tensor_data_layout", "rope.scaling.finetuned", "use_parallel_residual",
    "attention.layer_norm_epsilon"};

// Keys that change nothing while all their values are this one. For a factor, 0 means "not set".
struct Neutral {
  const char* pattern;
  double value;
};

constexpr Neutral neutrals[] = {
    {"*_scale", 0},
    {"embedding_scale", 1},
    {"residual_scale", 1},
    {"logit_scale", 1},
    {"attention.output_scale", 1},
    {"attention.value_scale", 1},
    {"attention.scale", 0},
    {"*_softcapping", 0},
    {"swiglu_clamp*", 0},
    {"swin_norm", 0},
    {"rescale_every_n_layers", 0},
    {"embedding_length_per_layer_input", 0},
    {"attention.clamp_kqv", 0},
    {"attention.max_alibi_bias", 0},
    {"attention.shared_kv_layers", 0},
    {"attention.sliding_window", 0},
    {"attention.sliding_window_pattern", 0},
    {"attention.rope_pattern", 1},
    {"rope.scaling.alpha", 0},
    {"ssm.dt_b_c_rms", 0},
    {"ssm.v_head_reordered", 1},
};

// Outside the architecture's keys anyone may leave a note, as quantizers and publishers do. Only
// these say that the weights were transformed.
constexpr const char* transforms[] = {"prism.*",     "*hadamard*",  "*rotation*",   "*permutation*",
                                      "transform.*", "*.transform", "*.transform.*"};
constexpr const char* descriptions[] = {"general.*", "tokenizer.*", "clip.*"};

bool matches_any(const std::string& key, std::span<const char* const> patterns) {
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return matches_stars(key, pattern); });
}

bool holds_only(const gguf::Value& value, double number) {
  const auto is_it = [&](auto element) { return double(element) == number; };
  if (const auto* integers = std::get_if<std::vector<int64_t>>(&value.elements)) {
    return std::ranges::all_of(*integers, is_it);
  }
  const auto* reals = std::get_if<std::vector<double>>(&value.elements);
  return reals != nullptr && std::ranges::all_of(*reals, is_it);
}

bool changes_nothing(const std::string& key, const gguf::Value& value, const std::string& prefix) {
  if (!key.starts_with(prefix)) {
    return matches_any(key, descriptions) || !matches_any(key, transforms);
  }
  const std::string own = key.substr(prefix.size());
  return matches_any(own, harmless) || std::ranges::any_of(neutrals, [&](const Neutral& neutral) {
           return matches_stars(own, neutral.pattern) && holds_only(value, neutral.value);
         });
}

}  // namespace

void refuse_unread_keys(const gguf::Metadata& keys, std::string_view architecture,
                        const std::set<std::string, std::less<>>& read) {
  const std::string prefix = fmt::format("{}.", architecture);
  for (const auto& [key, value] : keys.entries()) {
    if (read.contains(key) || changes_nothing(std::string(key), value, prefix)) continue;
    fail("key {} may change the model's arithmetic, and gannet cannot obey it", key);
  }
}

}  // namespace gannet
