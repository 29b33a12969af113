// Writes a GGUF with a real model's shapes and random weights, for timing. llama.cpp loads it too.
//
//   random_model MODEL MIX FILE [LAYERS]
//
// MIX is one of llama-quantize's Q3_K_S, Q3_K_M, Q4_K_M and Q5_K_M, or a format for every layer.
#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "kernels/base/error.h"
#include "tests/support/model_layout.h"
#include "tests/support/random.h"

namespace gannet::benchmark {
namespace {

using test::ModelShape;
using Shape = test::TensorSink::Shape;

const std::map<std::string, ModelShape>& models() {
  // clang-format off
  static const std::map<std::string, ModelShape> all = {
      {"llama-1b", {.architecture = "llama", .layers = 16, .width = 2048, .hidden = 8192,
                    .heads = 32, .kv_heads = 8, .head_size = 64, .vocabulary = 128256}},
      {"qwen3-30b-a3b", {.architecture = "qwen3moe", .layers = 48, .width = 2048, .hidden = 6144,
                         .heads = 32, .kv_heads = 4, .head_size = 128, .vocabulary = 151936,
                         .tied = false, .experts = 128, .experts_used = 8, .expert_hidden = 768}},
      {"gemma-4-26b-a4b", {.architecture = "gemma4", .layers = 30, .width = 2816, .hidden = 2112,
                           .heads = 16, .kv_heads = 8, .head_size = 256, .vocabulary = 262144,
                           .experts = 128, .experts_used = 8, .expert_hidden = 704,
                           .joins_gate_and_up = true, .window = 1024, .global_period = 6,
                           .global_kv_heads = 2}},
      {"gemma-4-31b", {.architecture = "gemma4", .layers = 60, .width = 5376, .hidden = 21504,
                       .heads = 32, .kv_heads = 16, .head_size = 256, .vocabulary = 262144,
                       .window = 1024, .global_period = 6, .global_kv_heads = 4}},
      {"gpt-oss-20b", {.architecture = "gpt-oss", .layers = 24, .width = 2880, .hidden = 2880,
                       .heads = 64, .kv_heads = 8, .head_size = 64, .vocabulary = 201088,
                       .tied = false, .experts = 32, .experts_used = 4, .expert_hidden = 2880,
                       .window = 128}},
      {"glm-4.7-flash", {.architecture = "deepseek2", .layers = 47, .width = 2048, .hidden = 10240,
                         .heads = 20, .kv_heads = 1, .head_size = 256, .vocabulary = 154880,
                         .tied = false, .experts = 64, .experts_used = 4, .expert_hidden = 1536,
                         .dense_layers = 1, .query_rank = 768, .latent = 512, .turned = 64,
                         .value_size = 256}},
  };
  // clang-format on
  return all;
}

Format format_in_mix(const std::string& mix, const ModelShape& model, const std::string& name) {
  using enum Format;
  const FormatInfo* usual =
      find_format(mix.ends_with("_K_S") || mix.ends_with("_K_M") ? mix.substr(0, 4) : mix);
  if (usual == nullptr || !is_runnable(usual->format)) fail("there is no mix {}", mix);
  // As in gpt-oss's published file.
  if (model.architecture == "gpt-oss" && name.find("_exps.") == name.npos) return Q8_0;
  const bool is_output = name == (model.tied ? "token_embd.weight" : "output.weight");
  if (is_output && usual->row_bytes(256) < info(Q6_K).row_bytes(256)) return Q6_K;
  if (!mix.ends_with("_M") || !name.starts_with("blk.")) return usual->format;

  const auto is = [&](const char* part) { return name.find(part) != std::string::npos; };
  const int layer = std::stoi(name.substr(4)), layers = int(model.layers);
  if (usual->format == Q3_K) {
    if (is("attn_v.")) return layer < 2 ? Q5_K : Q4_K;
    if (is("ffn_down")) return layer < layers / 16 ? Q5_K : Q4_K;
    return is("attn_output") ? Q4_K : Q3_K;
  }
  const bool more_bits =
      layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
  return more_bits && (is("attn_v.") || is("ffn_down")) ? Q6_K : usual->format;
}

// For rows that are not whole blocks.
Format with_short_blocks(Format format) {
  using enum Format;
  if (info(format).name.starts_with("iq")) return IQ4_NL;
  return format == Q4_K ? Q5_0 : format == Q5_K ? Q5_1 : format == Q6_K ? Q8_0 : Q4_0;
}

// Copies runs from random places in a pool of blocks, which is far quicker than making each.
void fill_matrix(test::Random& random, Format format, int columns, std::span<std::byte> to) {
  const size_t block = info(format).block_bytes;
  const HostMatrix pool = random.matrix(format, (1 << 19) / columns + 1, columns);
  const size_t run = pool.data.size() / block / 8;
  while (!to.empty()) {
    const size_t bytes = std::min(run * block, to.size());
    std::copy_n(&pool.data[random.below(int(7 * run)) * block], bytes, to.data());
    to = to.subspan(bytes);
  }
}

void write_model(const std::vector<std::string>& words) {
  if (words.size() < 3 || words.size() > 4 || !models().contains(words[0])) {
    std::string names;
    for (const auto& [name, shape] : models()) names += " " + name;
    fail("give MODEL MIX FILE [LAYERS], where MODEL is one of{}", names);
  }
  ModelShape model = models().at(words[0]);
  if (words.size() == 4) model.layers = std::stoi(words[3]);
  test::Random random;
  gguf::Writer file;
  file.set("general.name", words[0] + " (random weights)");
  const auto add_matrix = [&](const std::string& name, const Shape& shape) {
    Format format = format_in_mix(words[1], model, name);
    if (shape[0] % info(format).block_size != 0) format = with_short_blocks(format);
    file.add_tensor(name, format, shape,
                    [&random, format, columns = int(shape[0])](int64_t, std::span<std::byte> to) {
                      fill_matrix(random, format, columns, to);
                    });
    if (format != Format::F8_E4M3) return;
    const float scale = test::f8_scale(int(shape[0]));
    file.add_tensor(name.substr(0, name.rfind('.')) + ".scale", Format::F32, {1},
                    std::as_bytes(std::span(&scale, 1)));
  };
  const auto add_floats = [&](const std::string& name, const Shape& shape, float low, float high) {
    const std::vector<float> values =
        random.values(shape[0] * (shape.size() > 1 ? shape[1] : 1), low, high);
    file.add_tensor(name, Format::F32, shape, std::as_bytes(std::span(values)));
  };
  test::lay_out_model(model, file, {add_matrix, add_floats});
  file.write(words[2]);
}

}  // namespace
}  // namespace gannet::benchmark

int main(int count, char** arguments) try {
  gannet::benchmark::write_model({arguments + 1, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::cerr << "random_model: " << error.what() << '\n';
  return 1;
}
