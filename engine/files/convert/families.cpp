#include "engine/files/convert/families.h"

#include <algorithm>

namespace gannet::convert {
namespace {

using enum Family::Trait;

constexpr unsigned like_qwen35 = HasHeadNorms | IsHybridQwen;

constexpr Family families[] = {
    {"llama", "llama", InterleavesPairs},
    {"mistral", "llama", InterleavesPairs | ObeysWindow},
    {"mixtral", "llama", InterleavesPairs | ObeysWindow, 1e-5, 1e6},
    {"ministral3", "mistral3", InterleavesPairs, 1e-5, 1e6, false, 128},
    {"smollm3", "smollm3", InterleavesPairs, 1e-6, 2e6, true},
    {"qwen2", "qwen2", HasQkvBiases},
    {"qwen2_vl", "qwen2vl", HasQkvBiases | SeesImages, 1e-5, 1e6},
    {"qwen2_5_vl", "qwen2vl", HasQkvBiases | SeesImages, 1e-5, 1e6},
    {"qwen3", "qwen3", HasHeadNorms, 1e-6, 1e4, false, 128},
    {"qwen3_moe", "qwen3moe", HasHeadNorms},
    {"qwen3_vl", "qwen3vl", HasHeadNorms | SeesImages, 1e-6, 5e5, false, 128},
    {"qwen3_vl_moe", "qwen3vlmoe", HasHeadNorms | SeesImages, 1e-6, 5e5},
    {"qwen3_next", "qwen3next", like_qwen35, 1e-6, 1e4, false, 256},
    {"qwen3_5", "qwen35", like_qwen35 | SeesImages, 1e-6, 1e4, false, 256},
    {"qwen3_5_moe", "qwen35moe", like_qwen35 | SeesImages, 1e-6, 1e4, false, 256},
    {"lfm2", "lfm2", HasHeadNorms | IsLfm, 1e-5, 1e6, true},
    {"lfm2_moe", "lfm2moe", HasHeadNorms | IsLfm, 1e-5, 1e6, true},
    {"lfm3", "lfm3", HasHeadNorms | IsLfm, 1e-5, 1e6, true, 128},
};

const Family& find_family(const Node& type) {
  std::string_view name = type.string();
  if (name.ends_with("_text")) name.remove_suffix(5);
  std::string known;
  for (const Family& family : families) {
    if (family.type == name) return family;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", family.type);
  }
  type.refuse("is {}; only {} can be converted", type.string(), known);
}

void refuse_if(const Node& setting, bool is_set) {
  if (setting && is_set) setting.refuse("has a value that cannot be converted");
}

// Settings that no family here has. A model that sets one and still calls itself llama runs on code
// of its own, which computes something else.
void refuse_foreign_settings(const Config& config) {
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
  const bool skips_rope = config.family.type == "smollm3";
  const Node rotates = config["no_rope_layers"], interval = config["no_rope_layer_interval"];
  refuse_if(rotates, !skips_rope);
  refuse_if(interval, skips_rope && !rotates && interval.count_or(4) != 4);
  int layer = 0;
  for (const Node& flag : rotates.elements())
    refuse_if(flag, (flag.natural() == 0) != (++layer % 4 == 0));
}

void refuse_sliding_windows(const Config& config) {
  if (config.family.type == "lfm3") return;
  // Qwen's files give a window's size even when they do not use one.
  const Node used = config["use_sliding_window"], window = config["sliding_window"];
  refuse_if(used, used.flag_or(false));
  if (!used && !config.family.type.starts_with("qwen") && !config.family.has(ObeysWindow)) {
    refuse_if(window, window && window.count() < config["max_position_embeddings"].count());
  }
  for (const Node& type : config["layer_types"].elements()) {
    // For Mistral, transformers takes a list as saying which layers have the window.
    refuse_if(window, config.family.has(ObeysWindow));
    if (!type.is("full_attention") && !type.is("conv") && !type.is("linear_attention")) {
      type.refuse("is {}, which cannot be converted", type.string());
    }
  }
}

void check_rope(const Config& config, const Node& rope) {
  const Family& family = config.family;
  const Node type = rope["rope_type"].otherwise(rope["type"]);
  const bool is_own = (type.is("llama3") && family.architecture == "llama") ||
                      (type.is("mrope") && family.has(SeesImages)) ||
                      (type.is("proportional") && family.type == "lfm3");
  if (type && !type.is("default") && !type.is("linear") && !type.is("yarn") && !is_own) {
    type.refuse("is {}, which cannot be converted", type.string());
  }
  if (!family.has(IsHybridQwen) && !type.is("proportional")) {
    const Node share = rope["partial_rotary_factor"].otherwise(config["partial_rotary_factor"]);
    refuse_if(share, share.real_or(1) != 1);
  }
  if (!rope) return;
  // `mscale` counts only beside `mscale_all_dim`, and `finetuned` never.
  std::vector<std::string_view> known = {"rope_type",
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
  if (family.has(SeesImages)) known.insert(known.end(), {"mrope_section", "mrope_interleaved"});
  if (family.type == "ministral3") {
    known.insert(known.end(),
                 {"mscale_all_dim", "llama_4_scaling_beta", "max_position_embeddings"});
    refuse_if(rope["mscale_all_dim"], rope["mscale"].real_or(0) != 1);
  }
  for (const auto& [key, value] : rope.members()) {
    refuse_if(value,
              key == "truncate" ? !value.flag_or(true) : std::ranges::count(known, key) == 0);
  }
}

}  // namespace

Config::Config(const Node& file)
    : whole(file),
      text(file["text_config"] ? file["text_config"] : file),
      family(find_family(text["model_type"].otherwise(whole["model_type"]))) {
  if (const Node quantized = whole["quantization_config"]) {
    quantized.refuse("is set: convert the original weights, not quantized ones");
  }
  if (const Node activation = text["hidden_act"]; activation && !activation.is("silu")) {
    activation.refuse("is {:?}; only silu can be converted", activation.string());
  }
  refuse_foreign_settings(*this);
  refuse_sliding_windows(*this);
  check_rope(*this, rope());
  if (family.type != "lfm3") return;
  const Node sliding = rope(true);
  check_rope(*this, sliding);
  refuse_if(sliding["rope_type"], !sliding["rope_type"].is("default"));
}

bool Config::is_tied() const {
  const Node tied = whole["tie_word_embeddings"];
  if (family.has(IsLfm) && text["tie_embedding"]) return text["tie_embedding"].flag_or(false);
  return tied.flag_or(family.is_tied) || text["tie_word_embeddings"].flag_or(false);
}

// transformers 5 renamed it.
Node Config::rope(bool of_sliding_layers) const {
  const Node old = text["rope_scaling"];
  Node all = old && !old.members().empty() ? old : text["rope_parameters"];
  if (family.type != "lfm3") return all;
  Node own = all[of_sliding_layers ? "sliding_attention" : "full_attention"];
  if (!own) own.refuse("is missing");
  return own;
}

double Config::rotated_share() const {
  const Node share = rope()["partial_rotary_factor"].otherwise(text["partial_rotary_factor"]);
  return share ? share.real(0, 1) : family.has(IsHybridQwen) ? 0.25 : 1;
}

}  // namespace gannet::convert
