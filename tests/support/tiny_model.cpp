#include "tests/support/tiny_model.h"

#include <fmt/core.h>

#include "tests/support/random.h"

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

void add_tokenizer(gguf::Writer& keys) {
  std::vector<std::string> tokens = byte_tokens();
  tokens.insert(tokens.end(), {"th", "<|endoftext|>", "<|im_start|>", "<|im_end|>", "<think>",
                               "</think>", "[PAD]"});
  std::vector<int32_t> types(257, 1);
  types.insert(types.end(), {3, 3, 3, 4, 4, 5});
  keys.set("tokenizer.ggml.model", "gpt2");
  keys.set("tokenizer.ggml.pre", "qwen2");
  keys.set("tokenizer.ggml.tokens", tokens);
  keys.set("tokenizer.ggml.token_type", types);
  keys.set("tokenizer.ggml.merges", std::vector<std::string>{"t h"});
  keys.set("tokenizer.ggml.bos_token_id", 257u);
  keys.set("tokenizer.ggml.eos_token_id", 259u);
  keys.set("tokenizer.ggml.add_bos_token", false);
}

// The numbers of heads differ wherever they can, so that a wrong pairing of heads shows.
class Maker {
 public:
  Maker(TinyModel& model, const TinyOptions& options)
      : model_(model), options_(options), random_(options.seed) {}

  void make() {
    add_keys();
    matrix("token_embd", width_, TinyModel::vocabulary_size);
    norm(is("lfm2") ? "token_embd_norm" : "output_norm", width_);
    if (is("llama") || is("qwen35")) matrix("output", width_, TinyModel::vocabulary_size);
    for (uint32_t layer = 0; layer < layers_; ++layer) {
      prefix_ = fmt::format("blk.{}.", layer);
      norm("attn_norm", width_);
      if (is("qwen35") && layer % 2 == 0) {
        delta_net();
      } else if (is("lfm2") && layer % 2 == 0) {
        short_convolution();
      } else {
        attention();
      }
      norm(is("qwen35") ? "post_attention_norm" : "ffn_norm", width_);
      matrix("ffn_gate", width_, 2 * width_);
      matrix("ffn_up", width_, 2 * width_);
      matrix("ffn_down", 2 * width_, width_);
    }
  }

 private:
  static constexpr uint32_t heads = 4, kv_heads = 2, delta_key_heads = 2;

  bool is(std::string_view architecture) const { return options_.architecture == architecture; }

  template <typename T>
  void key(std::string_view name, const T& value) {
    model_.keys.set(fmt::format("{}.{}", options_.architecture, name), value);
  }
  void values(const std::string& name, const std::vector<int64_t>& shape, float low, float high) {
    const int64_t count = shape[0] * (shape.size() > 1 ? shape[1] : 1);
    model_.set_values(prefix_ + name, shape, random_.values(count, low, high));
  }
  void norm(const std::string& name, uint32_t size) {
    values(name + ".weight", {size}, 0.5f, 1.5f);
  }
  void matrix(const std::string& name, uint32_t columns, uint32_t rows) {
    const HostMatrix made = random_.matrix(options_.format, int(rows), int(columns));
    model_.tensors[prefix_ + name + ".weight"] = {
        options_.format, {columns, rows}, {made.data.begin(), made.data.end()}};
  }

  void add_keys() {
    key("block_count", layers_);
    key("context_length", options_.context);
    key("embedding_length", width_);
    key("feed_forward_length", 2 * width_);
    key("attention.head_count", heads);
    key("attention.head_count_kv", kv_heads);
    key("attention.layer_norm_rms_epsilon", 1e-5f);
    key("rope.freq_base", 5000.0f);
    if (head_size_ != width_ / heads) {
      key("attention.key_length", head_size_);
      key("attention.value_length", head_size_);
    }
    if (is("lfm2")) {
      key("attention.head_count_kv", std::vector<int32_t>{0, kv_heads, 0});
      key("shortconv.l_cache", 3u);
    }
    if (is("qwen35")) {
      key("rope.dimension_count", 16u);
      key("rope.dimension_sections", std::vector<int32_t>{3, 3, 2, 0});
      key("full_attention_interval", 2u);
      key("ssm.conv_kernel", 4u);
      key("ssm.state_size", head_size_);
      key("ssm.group_count", delta_key_heads);
      key("ssm.time_step_rank", delta_heads_);
      key("ssm.inner_size", delta_heads_ * head_size_);
    }
  }

  void attention() {
    matrix("attn_q", width_, heads * head_size_ * (is("qwen35") ? 2 : 1));
    matrix("attn_k", width_, kv_heads * head_size_);
    matrix("attn_v", width_, kv_heads * head_size_);
    matrix("attn_output", heads * head_size_, width_);
    if (is("qwen2")) {
      values("attn_q.bias", {heads * head_size_}, -1, 1);
      values("attn_k.bias", {kv_heads * head_size_}, -1, 1);
      values("attn_v.bias", {kv_heads * head_size_}, -1, 1);
    } else if (!is("llama")) {
      norm("attn_q_norm", head_size_);
      norm("attn_k_norm", head_size_);
    }
  }

  void delta_net() {
    const uint32_t inner = delta_heads_ * head_size_;
    const uint32_t channels = 2 * delta_key_heads * head_size_ + inner;
    matrix("attn_qkv", width_, channels);
    matrix("attn_gate", width_, inner);
    matrix("ssm_alpha", width_, delta_heads_);
    matrix("ssm_beta", width_, delta_heads_);
    values("ssm_conv1d.weight", {4, channels}, -1, 1);
    values("ssm_a", {delta_heads_}, -0.3f, -0.01f);
    values("ssm_dt.bias", {delta_heads_}, -1, 1);
    norm("ssm_norm", head_size_);
    matrix("ssm_out", inner, width_);
  }

  void short_convolution() {
    matrix("shortconv.in_proj", width_, 3 * width_);
    values("shortconv.conv.weight", {3, width_}, -1, 1);
    matrix("shortconv.out_proj", width_, width_);
  }

  TinyModel& model_;
  const TinyOptions& options_;
  Random random_;
  const uint32_t layers_ = is("qwen35") || is("lfm2") ? 3 : 2;
  const uint32_t width_ = std::max(128, info(options_.format).block_size);
  // As in the real ones, these two have heads that add up to more than the width.
  const uint32_t head_size_ = width_ / heads * (is("qwen3") || is("qwen35") ? 2 : 1);
  // As many as a real one, if inputs are rounded to 8 bits. A gate has one value a head, and four
  // values are now and then all so near zero that their relative error says nothing.
  const uint32_t delta_heads_ = info(options_.format).quantized() ? 16 : 4;
  std::string prefix_;
};

}  // namespace

TinyModel::TinyModel(const TinyOptions& options) {
  keys.set("general.architecture", options.architecture);
  keys.set("general.name", "tiny " + options.architecture);
  if (!options.chat_template.empty()) keys.set("tokenizer.chat_template", options.chat_template);
  add_tokenizer(keys);
  Maker(*this, options).make();
}

void TinyModel::set_values(const std::string& name, std::vector<int64_t> shape,
                           const std::vector<float>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  tensors[name] = {Format::F32, std::move(shape), {bytes.begin(), bytes.end()}};
}

std::filesystem::path TinyModel::write(const std::filesystem::path& path) const {
  gguf::Writer file = keys;
  for (const auto& [name, tensor] : tensors) {
    file.add_tensor(name, tensor.format, tensor.shape, tensor.data);
  }
  file.write(path);
  return path;
}

}  // namespace gannet::test
