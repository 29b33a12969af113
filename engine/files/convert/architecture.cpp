#include "engine/files/convert/architecture.h"

#include <cmath>

namespace gannet::convert {
namespace {

using enum Family::Trait;

class LayerPlanner {
 public:
  LayerPlanner(const Config& config, TensorPlanner& tensors)
      : config_(config), family_(config.family), tensors_(tensors), sizes_(config) {}

  Sizes run() {
    plan_ends();
    for (uint32_t layer = 0; layer < sizes_.layers; ++layer) {
      plan_layer(fmt::format("layers.{}.", layer), layer);
    }
    if (family_.has(IsHybridQwen) && tensors_.has("mtp.fc.weight")) plan_draft_head();
    return sizes_;
  }

 private:
  bool has(std::string_view source) const { return tensors_.has(source_ + std::string(source)); }
  // Only a layer's tensors say what kind it is. An adapter may have few, so it is tried as each
  // kind.
  bool may_have(std::string_view source) const { return tensors_.is_adapter() || has(source); }

  void plan(const std::string& source, const std::string& name, const TensorPlanner::Shape& shape,
            const Change& change = {}) {
    tensors_.plan(source_ + source, prefix_ + name, shape, change);
  }
  void plan_matrix(const std::string& source, const std::string& name, int64_t rows,
                   int64_t columns, const Change& change = {}) {
    tensors_.plan_matrix(source_ + source, prefix_ + name, rows, columns, change);
  }
  void plan_norm(const std::string& source, const std::string& name, int64_t size) {
    Change change;
    if (family_.has(IsHybridQwen)) change.values = [](float weight) { return weight + 1; };
    plan(source + ".weight", name + ".weight", {size}, change);
  }

  // The matrices have the biases that config.json gives them, and Qwen2's Q, K and V have one.
  void plan_linear(const std::string& source, const std::string& name, int64_t rows,
                   int64_t columns) {
    const bool rotated = name == "attn_q" || name == "attn_k";
    Change change;
    // transformers' rotated pairs are (i, i + size / 2). This puts each side by side.
    if (rotated && family_.has(InterleavesPairs)) {
      change.rows = [size = int64_t{sizes_.head_size}](int64_t row) {
        return row - row % size + row % size / 2 + row % 2 * size / 2;
      };
    }
    plan_matrix(source, name, rows, columns, change);
    if (family_.has(HasQkvBiases)
            ? rotated || name == "attn_v"
            : config_[name.starts_with("attn") ? "attention_bias" : "mlp_bias"].flag_or(false)) {
      plan(source + ".bias", name + ".bias", {rows}, change);
    }
  }

  void plan_ends() {
    tensors_.plan_embedding("embed_tokens", "token_embd", sizes_.vocabulary, sizes_.width);
    // Some tied checkpoints carry a copy of the embeddings.
    if (!tensors_.is_adapter() && tensors_.are_equal("lm_head.weight", "embed_tokens.weight")) {
      tensors_.pass_over("lm_head.weight");
    } else if (may_have("lm_head.weight") || !config_.is_tied()) {
      plan_matrix("lm_head", "output", sizes_.vocabulary, sizes_.width);
    }
    const bool is_lfm2 = family_.type.starts_with("lfm2");
    plan_norm("norm", is_lfm2 ? "token_embd_norm" : "output_norm", sizes_.width);
  }

  void plan_layer(std::string source, uint32_t layer) {
    source_ = std::move(source);
    prefix_ = fmt::format("blk.{}.", layer);
    const bool attends = !has("conv.conv.weight") && !has("linear_attn.conv1d.weight");
    sizes_.attends.push_back(attends);
    plan_norm("input_layernorm", "attn_norm", sizes_.width);
    if (attends) plan_attention();
    if (family_.has(IsLfm) && may_have("conv.conv.weight")) plan_convolution();
    if (family_.has(IsHybridQwen) && may_have("linear_attn.conv1d.weight")) plan_delta_net();
    plan_norm("post_attention_layernorm",
              family_.has(IsHybridQwen) ? "post_attention_norm" : "ffn_norm", sizes_.width);
    if (family_.type == "lfm3" && config_["use_sandwich_norm"].flag_or(true)) {
      plan_norm("post_operator_norm", "post_attention_norm", sizes_.width);
      plan_norm("post_ffn_norm", "post_ffw_norm", sizes_.width);
    }
    const bool has_experts = sizes_.experts > 0 && may_have("mlp.gate.weight");
    if (has_experts) plan_experts();
    if (has_experts && !tensors_.is_adapter()) return;
    sizes_.feed_forward_width = plan_feed_forward("mlp.", "");
    if (sizes_.expert_width == 0) sizes_.dense_layers = layer + 1;
  }

  void plan_attention() {
    const int64_t queries = int64_t{sizes_.heads} * sizes_.head_size;
    const int64_t keys = int64_t{sizes_.kv_heads} * sizes_.head_size;
    plan_linear("self_attn.q_proj", "attn_q", queries * (family_.has(IsHybridQwen) ? 2 : 1),
                sizes_.width);
    plan_linear("self_attn.k_proj", "attn_k", keys, sizes_.width);
    plan_linear("self_attn.v_proj", "attn_v", keys, sizes_.width);
    if (family_.has(HasHeadNorms)) {
      plan_norm("self_attn.q_norm", "attn_q_norm", sizes_.head_size);
      plan_norm("self_attn.k_norm", "attn_k_norm", sizes_.head_size);
    }
    plan_linear("self_attn.o_proj", "attn_output", sizes_.width, queries);
    if (family_.type == "lfm3" && config_["use_attention_gate"].flag_or(true)) {
      plan_matrix("self_attn.g_proj", "attn_gate", sizes_.heads, sizes_.width);
    }
  }

  void plan_convolution() {
    plan_matrix("conv.in_proj", "shortconv.in_proj", int64_t{3} * sizes_.width, sizes_.width);
    plan("conv.conv.weight", "shortconv.conv.weight", {sizes_.width, 1, sizes_.taps});
    plan_matrix("conv.out_proj", "shortconv.out_proj", sizes_.width, sizes_.width);
  }

  // transformers has the value heads of each key head side by side. Qwen3.5's GGUF has them in
  // rounds, with one for every key head. A head has `size` places, and they start at `first`.
  Order in_rounds(int64_t size, int64_t first = 0) const {
    if (family_.type == "qwen3_next") return {};
    const int64_t key_heads = sizes_.delta_key_heads, rounds = sizes_.delta_value_heads / key_heads;
    return [=](int64_t place) {
      if (place < first) return place;
      const int64_t head = (place - first) / size;
      return first + (head % key_heads * rounds + head / key_heads) * size + (place - first) % size;
    };
  }

  void plan_delta_net() {
    const int64_t size = sizes_.delta_head_size, heads = sizes_.delta_value_heads;
    const int64_t keys = sizes_.delta_key_heads * size, values = heads * size;
    const int64_t channels = 2 * keys + values, width = sizes_.width;
    const Change of_channels{in_rounds(size, 2 * keys)}, of_heads{in_rounds(1)};
    if (family_.type == "qwen3_next") {
      plan_grouped_projections(keys, values);
    } else {
      plan_matrix("linear_attn.in_proj_qkv", "attn_qkv", channels, width, of_channels);
      plan_matrix("linear_attn.in_proj_z", "attn_gate", values, width, {in_rounds(size)});
      plan_matrix("linear_attn.in_proj_a", "ssm_alpha", heads, width, of_heads);
      plan_matrix("linear_attn.in_proj_b", "ssm_beta", heads, width, of_heads);
    }
    plan("linear_attn.conv1d.weight", "ssm_conv1d.weight", {channels, 1, sizes_.taps}, of_channels);
    plan("linear_attn.A_log", "ssm_a", {heads},
         {.rows = of_heads.rows, .values = [](float logarithm) { return -std::exp(logarithm); }});
    plan("linear_attn.dt_bias", "ssm_dt.bias", {heads}, of_heads);
    plan("linear_attn.norm.weight", "ssm_norm.weight", {size});  // This one adds no 1.
    plan_matrix("linear_attn.out_proj", "ssm_out", width, values, {.columns = in_rounds(size)});
  }

  // Qwen3-Next has one matrix, with each key head's query, key, values and gates in turn.
  void plan_grouped_projections(int64_t keys, int64_t values) {
    const int64_t size = sizes_.delta_head_size, run = values / sizes_.delta_key_heads;
    const auto part = [period = 2 * (size + run)](int64_t row, int64_t first, int64_t rows) {
      return row / rows * period + first + row % rows;
    };
    const auto of_qkv = [=](int64_t row) {
      return row < 2 * keys ? part(row % keys, row / keys * size, size)
                            : part(row - 2 * keys, 2 * size, run);
    };
    const auto of_gates = [=](int64_t row) { return part(row, 2 * size + run, run); };
    const std::string source = "linear_attn.in_proj_qkvz";
    const int64_t rows = 2 * (keys + values), width = sizes_.width;
    plan_matrix(source, "attn_qkv", rows, width, {.rows = of_qkv, .row_count = rows - values});
    plan_matrix(source, "attn_gate", rows, width, {.rows = of_gates, .row_count = values});
    plan_matrix("linear_attn.in_proj_ba", "ssm_ba", int64_t{2} * sizes_.delta_value_heads, width);
  }

  // Returns its width. LFM2's config.json gives one that the model then shrinks and rounds.
  uint32_t plan_feed_forward(const std::string& source, const std::string& suffix) {
    int64_t hidden = 0;
    for (const auto& [tensor, axis] : {std::pair{"gate_proj.lora_B.weight", 0},
                                       {"up_proj.lora_B.weight", 0},
                                       {"down_proj.lora_A.weight", 1}}) {
      if (has(source + tensor)) hidden = tensors_.length(source_ + source + tensor, axis);
    }
    if (!tensors_.is_adapter()) hidden = tensors_.length(source_ + source + "gate_proj.weight", 0);
    plan_linear(source + "gate_proj", "ffn_gate" + suffix, hidden, sizes_.width);
    plan_linear(source + "up_proj", "ffn_up" + suffix, hidden, sizes_.width);
    plan_linear(source + "down_proj", "ffn_down" + suffix, sizes_.width, hidden);
    return uint32_t(hidden);
  }

  void plan_experts() {
    plan_matrix("mlp.gate", "ffn_gate_inp", sizes_.experts, sizes_.width);
    if (has("mlp.expert_bias")) plan("mlp.expert_bias", "exp_probs_b.bias", {sizes_.experts});
    if (!tensors_.is_adapter()) {
      sizes_.expert_width = uint32_t(
          tensors_.plan_experts(source_ + "mlp.experts.", prefix_, sizes_.experts, sizes_.width));
    }
    if (!family_.has(IsHybridQwen)) return;
    sizes_.shared_expert_width = plan_feed_forward("mlp.shared_expert.", "_shexp");
    plan_matrix("mlp.shared_expert_gate", "ffn_gate_inp_shexp", 1, sizes_.width);
  }

  void plan_draft_head() {
    plan_layer("mtp.layers.0.", sizes_.layers);
    source_ = "mtp.";
    plan_matrix("fc", "nextn.eh_proj", sizes_.width, int64_t{2} * sizes_.width);
    plan_norm("pre_fc_norm_embedding", "nextn.enorm", sizes_.width);
    plan_norm("pre_fc_norm_hidden", "nextn.hnorm", sizes_.width);
    plan_norm("norm", "nextn.shared_head_norm", sizes_.width);
  }

  const Config& config_;
  const Family& family_;
  TensorPlanner& tensors_;
  Sizes sizes_;
  std::string source_, prefix_;  // Of the layer in hand: in the checkpoint, and in the GGUF file.
};

}  // namespace

Sizes plan_architecture(const Config& config, TensorPlanner& tensors) {
  return LayerPlanner(config, tensors).run();
}

}  // namespace gannet::convert
