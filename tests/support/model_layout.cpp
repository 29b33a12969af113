#include "tests/support/model_layout.h"

#include <fmt/core.h>

#include <cmath>

namespace gannet::test {
namespace {

// Byte-level BPE spells the bytes that are not printable as U+0100 and on.
std::vector<std::string> byte_tokens() {
  std::vector<std::string> tokens;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool printable = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
    const int code = printable ? byte : spare++;
    tokens.push_back(code < 128 ? std::string{char(code)}
                                : std::string{char(0xc0 | code >> 6), char(0x80 | (code & 63))});
  }
  return tokens;
}

void add_tokenizer(gguf::Writer& keys, uint32_t size) {
  std::vector<std::string> tokens = byte_tokens();
  tokens.insert(tokens.end(), {"th", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>",
                               "</think>", "[PAD]"});
  std::vector<int32_t> types(257, 1);
  types.insert(types.end(), {3, 3, 3, 4, 4, 5});
  while (tokens.size() < size) tokens.push_back(fmt::format("[PAD{}]", tokens.size()));
  types.resize(size, 5);
  keys.set("tokenizer.ggml.model", "gpt2");
  keys.set("tokenizer.ggml.pre", "qwen2");
  keys.set("tokenizer.ggml.tokens", tokens);
  keys.set("tokenizer.ggml.token_type", types);
  keys.set("tokenizer.ggml.merges", std::vector<std::string>{"t h"});
  keys.set("tokenizer.ggml.bos_token_id", 257u);
  keys.set("tokenizer.ggml.eos_token_id", 259u);
  keys.set("tokenizer.ggml.add_bos_token", false);
}

class Layout : ModelShape {
 public:
  Layout(const ModelShape& shape, gguf::Writer& keys, const TensorSink& sink)
      : ModelShape(shape), keys_(keys), sink_(sink) {}

  void make() {
    add_keys();
    matrix("token_embd", {width, vocabulary});
    norm(is("lfm2") ? "token_embd_norm" : "output_norm", width);
    if (!tied) matrix("output", {width, vocabulary});
    if (is("gemma4")) start_gemma();
    if (is("lfm3")) floats("rope_freqs.weight", {head_size / 2}, 1, 8);
    for (uint32_t layer = 0; layer < layers + uint32_t(has_head); ++layer) {
      prefix_ = fmt::format("blk.{}.", layer);
      norm("attn_norm", width);
      if (has_delta_nets() && layer % 2 == 0 && layer < layers) {
        delta_net();
      } else if ((is("lfm2") || is("lfm3")) && layer % 2 == 0) {
        short_convolution();
      } else if (is("gemma4")) {
        gemma_layer(layer);
      } else if (is("deepseek2")) {
        latent_attention();
      } else {
        attention();
      }
      norm(has_delta_nets() || is("gpt-oss") ? "post_attention_norm" : "ffn_norm", width);
      if (is("gemma3") || is("lfm3")) {
        for (const char* name : {"post_attention_norm", "post_ffw_norm"}) norm(name, width);
      }
      const bool has_experts = experts > 0 && layer >= dense_layers;
      if (!has_experts || is("gemma4")) feed_forward("", hidden);
      if (has_experts) add_experts();
    }
    if (has_head) finish_head();
  }

 private:
  static constexpr uint32_t delta_key_heads = 2;

  bool is(const std::string& family) const {
    return architecture == family || architecture == family + "moe";
  }

  bool has_delta_nets() const { return is("qwen35") || is("qwen3next"); }

  template <typename T>
  void key(std::string_view name, const T& value) {
    keys_.set(fmt::format("{}.{}", architecture, name), value);
  }
  void floats(const std::string& name, const TensorSink::Shape& shape, float low, float high) {
    sink_.floats(prefix_ + name, shape, low, high);
  }
  void norm(const std::string& name, uint32_t size, float middle = 1) {
    floats(name + ".weight", {size}, 0.5f * middle, 1.5f * middle);
  }
  void matrix(const std::string& name, const TensorSink::Shape& shape) {
    sink_.matrix(prefix_ + name + ".weight", shape);
  }

  void add_keys() {
    keys_.set("general.architecture", architecture);
    key("block_count", layers + uint32_t(has_head));
    if (has_head) key("nextn_predict_layers", 1u);
    key("context_length", context);
    key("embedding_length", width);
    key("feed_forward_length", hidden);
    key("attention.head_count", heads);
    key("attention.head_count_kv", kv_heads);
    // llama.cpp does not read this for qwen2vl, and so takes it to be 0.
    key("attention.layer_norm_rms_epsilon", is("qwen2vl") ? 0 : 1e-5f);
    key("rope.freq_base", 5000.0f);
    if (head_size != width / heads) set_head_size("", head_size, head_size);
    if (is("lfm2")) {
      key("attention.head_count_kv", std::vector<int32_t>{0, int(kv_heads), 0});
      key("shortconv.l_cache", 3u);
    }
    add_rope_and_window_keys();
    if (has_delta_nets()) {
      key("rope.dimension_count", 16u);
      key("full_attention_interval", 2u);
      key("ssm.conv_kernel", 4u);
      key("ssm.state_size", head_size);
      key("ssm.group_count", delta_key_heads);
      key("ssm.time_step_rank", delta_heads);
      key("ssm.inner_size", delta_heads * head_size);
    }
    if (is("deepseek2")) {
      set_head_size("", latent + turned, latent);
      set_head_size("_mla", head_size, value_size);
      key("attention.q_lora_rank", query_rank);
      key("attention.kv_lora_rank", latent);
      key("rope.dimension_count", turned);
      key("expert_shared_count", 1u);
      key("expert_weights_norm", true);
      key("expert_weights_scale", 1.8f);
    }
    if (experts == 0) return;
    key("expert_count", experts);
    key("expert_used_count", experts_used);
    key(is("llama") ? "feed_forward_length" : "expert_feed_forward_length", expert_hidden);
    if (has_delta_nets()) key("expert_shared_feed_forward_length", expert_hidden);
    if (dense_layers > 0) key("leading_dense_block_count", dense_layers);
    if (is("lfm2") || is("deepseek2")) key("expert_gating_func", 2u);
  }

  void add_rope_and_window_keys() {
    if (is("qwen35")) key("rope.dimension_sections", std::vector<int32_t>{3, 3, 2, 0});
    if (is("qwen2vl")) key("rope.dimension_sections", std::vector<int32_t>{4, 6, 6, 0});
    if (is("qwen3vl")) key("rope.dimension_sections", std::vector<int32_t>{11, 11, 10, 0});
    if (is("gemma3") || is("gpt-oss") || is("lfm3")) key("attention.sliding_window", window);
    if (is("gemma3")) {
      if (global_period > 0) key("attention.sliding_window_pattern", global_period);
      key("rope.scaling.type", "linear");
      key("rope.scaling.factor", 8.0f);
    }
    if (is("gpt-oss") || is("mistral3")) {
      key("rope.scaling.type", "yarn");
      key("rope.scaling.factor", 4.0f);
      key("rope.scaling.original_context_length", 32u);
    }
    if (is("mistral3")) {
      key("rope.scaling.yarn_log_multiplier", 1.0f);
      key("attention.temperature_scale", 0.3f);
    }
    if (!is("lfm3")) return;
    key("attention.head_count_kv", std::vector<int32_t>{0, int(kv_heads), 0, int(kv_heads)});
    key("attention.sliding_window_pattern", std::vector{false, true, false, false});
    key("rope.freq_base_swa", 100.0f);
    key("shortconv.l_cache", 3u);
  }

  void set_head_size(const std::string& suffix, uint32_t of_keys, uint32_t of_values) {
    key("attention.key_length" + suffix, of_keys);
    key("attention.value_length" + suffix, of_values);
  }

  void feed_forward(const std::string& suffix, uint32_t size) {
    matrix("ffn_gate" + suffix, {width, size});
    matrix("ffn_up" + suffix, {width, size});
    matrix("ffn_down" + suffix, {size, width});
  }

  void add_experts() {
    const float size = 1.75f / std::sqrt(float(width));
    floats("ffn_gate_inp.weight", {width, experts}, -size, size);
    if (joins_gate_and_up) {
      matrix("ffn_gate_up_exps", {width, 2 * expert_hidden, experts});
    } else {
      matrix("ffn_gate_exps", {width, expert_hidden, experts});
      matrix("ffn_up_exps", {width, expert_hidden, experts});
    }
    matrix("ffn_down_exps", {expert_hidden, width, experts});
    if (is("lfm2") || is("deepseek2"))
      floats("exp_probs_b.bias", {experts}, -0.8f / float(experts), 0.8f / float(experts));
    if (has_delta_nets() || is("deepseek2")) feed_forward("_shexp", expert_hidden);
    if (has_delta_nets()) floats("ffn_gate_inp_shexp.weight", {width}, -size, size);
    if (is("gpt-oss")) {
      floats("ffn_gate_inp.bias", {experts}, -1, 1);
      floats("ffn_gate_exps.bias", {expert_hidden, experts}, -8, 8);  // Some reach the limit of 7.
      floats("ffn_up_exps.bias", {expert_hidden, experts}, -8, 8);
      floats("ffn_down_exps.bias", {width, experts}, -8, 8);
    }
    if (!is("gemma4")) return;
    floats("ffn_gate_inp.scale", {width}, 0.5f * std::sqrt(float(width)),
           1.5f * std::sqrt(float(width)));
    floats("ffn_down_exps.scale", {experts}, 0.5f, 1.5f);
    for (const char* name : {"pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"})
      norm(name, width);
  }

  void attention() {
    matrix("attn_q", {width, heads * head_size * (has_delta_nets() ? 2 : 1)});
    matrix("attn_k", {width, kv_heads * head_size});
    matrix("attn_v", {width, kv_heads * head_size});
    matrix("attn_output", {heads * head_size, width});
    if (is("lfm3")) matrix("attn_gate", {width, heads});
    if (is("gpt-oss")) {
      floats("attn_output.bias", {width}, -1, 1);
      floats("attn_sinks.weight", {heads}, 0, 4);
    }
    if (is("qwen2") || is("qwen2vl") || is("gpt-oss")) {
      floats("attn_q.bias", {heads * head_size}, -1, 1);
      floats("attn_k.bias", {kv_heads * head_size}, -1, 1);
      floats("attn_v.bias", {kv_heads * head_size}, -1, 1);
    } else if (!is("llama") && !is("mistral3")) {
      norm("attn_q_norm", head_size);
      norm("attn_k_norm", head_size);
    }
  }

  void delta_net() {
    const uint32_t inner = delta_heads * head_size;
    const uint32_t channels = 2 * delta_key_heads * head_size + inner;
    if (joins_delta_input) {
      matrix("ssm_in", {width, channels + inner});
    } else {
      matrix("attn_qkv", {width, channels});
      matrix("attn_gate", {width, inner});
    }
    if (is("qwen3next")) {
      matrix("ssm_ba", {width, 2 * delta_heads});
    } else {
      matrix("ssm_alpha", {width, delta_heads});
      matrix("ssm_beta", {width, delta_heads});
    }
    floats("ssm_conv1d.weight", {4, channels}, -1, 1);
    floats("ssm_a", {delta_heads}, -0.3f, -0.01f);
    floats("ssm_dt.bias", {delta_heads}, -1, 1);
    norm("ssm_norm", head_size);
    matrix("ssm_out", {inner, width});
  }

  void short_convolution() {
    matrix("shortconv.in_proj", {width, 3 * width});
    floats("shortconv.conv.weight", {3, width}, -1, 1);
    matrix("shortconv.out_proj", {width, width});
  }

  void latent_attention() {
    if (query_rank > 0) {
      matrix("attn_q_a", {width, query_rank});
      norm("attn_q_a_norm", query_rank);
      matrix("attn_q_b", {query_rank, heads * head_size});
    } else {
      matrix("attn_q", {width, heads * head_size});
    }
    matrix("attn_kv_a_mqa", {width, latent + turned});
    norm("attn_kv_a_norm", latent);
    matrix("attn_k_b", {head_size - turned, latent, heads});
    matrix("attn_v_b", {latent, value_size, heads});
    matrix("attn_output", {heads * value_size, width});
  }

  // The families differ here in which of the optional tensors they have.
  void finish_head() {
    matrix("nextn.eh_proj", {2 * width, width});
    norm("nextn.enorm", width);
    norm("nextn.hnorm", width);
    if (architecture != "qwen35moe") norm("nextn.shared_head_norm", width);
    if (!is("deepseek2")) return;
    matrix("nextn.embed_tokens", {width, vocabulary});
    matrix("nextn.shared_head_head", {width, vocabulary});
  }

  bool is_sliding(uint32_t layer) const { return (layer + 1) % global_period != 0; }

  // Global heads are twice as long.
  void start_gemma() {
    std::vector<bool> pattern;
    std::vector<int32_t> counts;
    for (uint32_t layer = 0; layer < layers; ++layer) {
      pattern.push_back(is_sliding(layer));
      counts.push_back(int(is_sliding(layer) ? kv_heads : global_kv_heads));
    }
    key("attention.sliding_window_pattern", pattern);
    key("attention.head_count_kv", counts);
    key("attention.sliding_window", window);
    key("attention.shared_kv_layers", shared_layers);
    key("embedding_length_per_layer_input", layer_input);
    key("final_logit_softcapping", 3.0f);
    set_head_size("", 2 * head_size, 2 * head_size);
    set_head_size("_swa", head_size, head_size);
    key("rope.dimension_count", 2 * head_size);
    key("rope.dimension_count_swa", head_size);
    key("rope.freq_base_swa", 100.0f);
    floats("rope_freqs.weight", {head_size}, 1, 8);
    if (layer_input == 0) return;
    matrix("per_layer_token_embd", {layer_input * layers, vocabulary});
    matrix("per_layer_model_proj", {width, layer_input * layers});
    norm("per_layer_proj_norm", layer_input);
  }

  void gemma_layer(uint32_t layer) {
    const uint32_t size = is_sliding(layer) ? head_size : 2 * head_size;
    const uint32_t kv_width = size * (is_sliding(layer) ? kv_heads : global_kv_heads);
    matrix("attn_q", {width, heads * size});
    norm("attn_q_norm", size, 1 / std::sqrt(float(size)));  // Scores have no other scale.
    // The last layer has none of these, and the others that share a cache have them unused.
    if (shared_layers == 0 || layer + 1 < layers) {
      matrix("attn_k", {width, kv_width});
      norm("attn_k_norm", size);
      if (is_sliding(layer) || layer_input > 0) matrix("attn_v", {width, kv_width});
    }
    matrix("attn_output", {heads * size, width});
    norm("post_attention_norm", width);
    norm("post_ffw_norm", width);
    floats("layer_output_scale.weight", {1}, 0.6f, 0.9f);
    if (layer_input == 0) return;
    matrix("inp_gate", {width, layer_input});
    matrix("proj", {layer_input, width});
    norm("post_norm", width);
  }

  gguf::Writer& keys_;
  const TensorSink& sink_;
  std::string prefix_;
};

}  // namespace

void lay_out_model(const ModelShape& shape, gguf::Writer& keys, const TensorSink& sink) {
  add_tokenizer(keys, shape.vocabulary);
  Layout(shape, keys, sink).make();
}

}  // namespace gannet::test
