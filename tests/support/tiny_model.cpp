#include "tests/support/tiny_model.h"

#include "tests/support/model_layout.h"
#include "tests/support/random.h"

namespace gannet::test {
namespace {

// The numbers of heads differ wherever they can, so that a wrong pairing of heads shows.
ModelShape tiny_shape(const TinyOptions& options) {
  const std::string& name = options.architecture;
  const bool is_hybrid =
      name.starts_with("qwen35") || name.starts_with("qwen3next") || name.starts_with("lfm2");
  const uint32_t width = std::max(128, info(options.format).block_size);
  ModelShape shape{
      .architecture = name == "mixtral"  ? "llama"
                      : name == "gptoss" ? "gpt-oss"
                                         : name.substr(0, name.find('_')),
      .layers = is_hybrid ? 3u : 2u,
      .width = width,
      .hidden = 2 * width,
      .heads = 4,
      .kv_heads = 2,
      // As in the real ones, Qwen3's heads add up to more than the width.
      .head_size =
          width /
          (name.starts_with("qwen3") || name.starts_with("gemma3") || name == "lfm3" ? 2 : 4),
      .vocabulary = TinyModel::vocabulary_size + options.extra_tokens,
      .context = options.context,
      .tied = name != "llama" && name != "gptoss" && !name.starts_with("qwen35")};
  shape.has_head = options.has_head;
  shape.delta_heads = name == "qwen35_uneven" || name.starts_with("qwen3next") ? 6 : 4;
  if (name == "mixtral" || name == "gptoss" || name.ends_with("moe") ||
      name.starts_with("deepseek2") || name.starts_with("qwen3next")) {
    shape.experts = 8;
    shape.experts_used = 3;
    shape.expert_hidden = width / 2;
    shape.dense_layers = name == "lfm2moe" || name.starts_with("deepseek2") ? 1 : 0;
    shape.joins_gate_and_up = name == "gemma4_moe" || name == "qwen35moe";
  }
  shape.joins_delta_input = name == "qwen3next_early";
  if (name == "gemma3_27b") shape.layers = 62;
  if (name == "lfm3") shape.layers = 4;
  if (name.starts_with("gemma") || name == "gptoss" || name == "lfm3") {
    shape.window = 9;
    shape.global_period = name == "gemma3_27b" ? 0 : 2;
    shape.global_kv_heads = 1;
  }
  if (name == "gemma4_small") {
    shape.layers = 4;
    shape.shared_layers = 2;
    shape.layer_input = 32;
  }
  if (name.starts_with("deepseek2")) {
    shape.kv_heads = 1;
    shape.head_size = 48;
    shape.query_rank = name == "deepseek2_lite" ? 0 : 96;
    shape.latent = 96;
    shape.turned = 16;
    shape.value_size = 40;
  }
  return shape;
}

}  // namespace

TinyModel::TinyModel(const TinyOptions& options) {
  keys.set("general.name", "tiny " + options.architecture);
  if (!options.chat_template.empty()) keys.set("tokenizer.chat_template", options.chat_template);
  Random random(options.seed);
  const auto add_matrix = [&](const std::string& name, const TensorSink::Shape& shape) {
    const Format format =
        shape[0] % info(options.format).block_size == 0 ? options.format : Format::Q5_0;
    const HostMatrix made =
        random.matrix(format, int(shape[1]), int(shape[0]), shape.size() > 2 ? int(shape[2]) : 1);
    tensors[name] = {format, shape, {made.data.begin(), made.data.end()}};
    if (format != Format::F8_E4M3) return;
    const float scale = random.between(0.8f, 1.2f) * f8_scale(int(shape[0]));
    set_values(name.substr(0, name.rfind('.')) + ".scale", {1}, {scale});
  };
  const auto add_floats = [&](const std::string& name, const TensorSink::Shape& shape, float low,
                              float high) {
    set_values(name, shape, random.values(shape[0] * (shape.size() > 1 ? shape[1] : 1), low, high));
  };
  lay_out_model(tiny_shape(options), keys, {add_matrix, add_floats});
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
