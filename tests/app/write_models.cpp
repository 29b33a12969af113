// Writes the models that the program's tests run into the folder that it is given.
#include "tests/support/file_forms.h"
#include "tests/support/random.h"
#include "tests/support/tiny_adapter.h"

int main(int, char** argv) {
  using gannet::test::TinyModel;
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);

  const TinyModel plain({.context = 1 << 20});
  plain.write(folder / "plain.gguf");
  gannet::test::tiny_adapter(plain, "llama", "*", 4).write(folder / "adapter.gguf");
  TinyModel({.context = 1 << 20, .seed = 2}).write(folder / "other.gguf");
  TinyModel({.architecture = "lfm2", .context = 1 << 20}).write(folder / "hybrid.gguf");
  TinyModel({.architecture = "qwen3moe"}).write(folder / "experts.gguf");
  TinyModel({.chat_template = ""}).write(folder / "base.gguf");
  TinyModel({.chat_template = "\n{{ raise_exception('No') }}"}).write(folder / "raises.gguf");

  TinyModel model({.architecture = "qwen35", .has_head = true});
  model.write(folder / "headed.gguf");
  gannet::test::split_off_head(model).write(folder / "head.gguf");
  model.write(folder / "headless.gguf");

  model = TinyModel({.architecture = "qwen35"});
  gannet::test::add_draft_layer(model);
  model.write(folder / "half-headed.gguf");

  model = plain;
  model.keys.set("general.sampling.top_k", 7);
  model.keys.set("general.sampling.temp", 0.25f);
  model.keys.set("tokenizer.chat_templates", std::vector<std::string>{"rag", "tool_use"});
  model.keys.set("tokenizer.chat_template.rag", "R:{{ messages[0].content }}");
  model.keys.set("tokenizer.chat_template.tool_use", "T:{{ messages[0].content }}");
  model.write(folder / "tuned.gguf");

  model = plain;
  model.keys.set("general.architecture", "mamba");
  model.write(folder / "unknown.gguf");

  model = plain;
  model.tensors.erase("blk.1.ffn_up.weight");
  model.write(folder / "incomplete.gguf");

  // A few inputs of each ffn_down are much larger than the rest, which only calibration can see.
  model = plain;
  for (const char* name : {"blk.0.ffn_up.weight", "blk.1.ffn_up.weight"}) {
    std::vector<float> up = gannet::test::Random().values(size_t{128} * 256, -0.1f, 0.1f);
    for (size_t i = 0; i < up.size(); ++i) up[i] *= i / 128 % 32 == 0 ? 30.0f : 1.0f;
    model.set_values(name, {128, 256}, up);
  }
  model.write(folder / "uneven.gguf");

  // The first channel of the first product's input is so large that 8 bits lose the 31 after it,
  // and the weights ignore it.
  model = TinyModel({.format = gannet::Format::Q8_0});
  std::vector<float> scales(128, 1);
  scales[0] = 2000;
  model.set_values("blk.0.attn_norm.weight", {128}, scales);
  auto& weights = model.tensors["blk.0.attn_v.weight"].data;
  const size_t row_bytes = info(gannet::Format::Q8_0).row_bytes(128), scale_bytes = 2;
  for (size_t row = 0; row < weights.size(); row += row_bytes) weights[row + scale_bytes] = {};
  model.write(folder / "outliers.gguf");
}
