#include "models/registry.h"

#include "models/architectures.h"

namespace gannet {
namespace {

struct Architecture {
  std::string_view name;
  void (*build)(Decoder&);
};

constexpr Architecture architectures[] = {
    {"llama", build_llama},         {"mistral3", build_mistral3}, {"smollm3", build_smollm3},
    {"qwen2", build_qwen2},         {"qwen2vl", build_qwen2},     {"qwen3", build_qwen3},
    {"qwen3moe", build_qwen3},      {"qwen3vl", build_qwen3},     {"qwen3vlmoe", build_qwen3},
    {"qwen3next", build_qwen3next}, {"qwen35", build_qwen35},     {"qwen35moe", build_qwen35},
    {"lfm2", build_lfm2},           {"lfm2moe", build_lfm2},      {"lfm3", build_lfm3},
    {"gemma3", build_gemma3},       {"gemma4", build_gemma4},     {"deepseek2", build_deepseek2},
    {"gpt-oss", build_gpt_oss},
};

// Files that come beside a model, or in a form of their own.
void refuse_by_kind(std::string_view type, std::string_view architecture) {
  if (type == "adapter") fail("this is a LoRA adapter, not a model: give it with --lora");
  if (type == "imatrix") fail("this is an importance matrix for quantizing, not a model");
  if (type == "mmproj" || type == "projector" || architecture == "clip") {
    fail("this is a vision or audio projector, not a model");
  }
  if (architecture == "eagle3" || architecture == "dflash" || architecture == "gemma4-assistant") {
    fail("this is a head that drafts tokens for another model, not a model");
  }
  if (architecture == "glm4moelite") {
    fail("this is Ollama's own form of GLM-4.7-Flash: use a file from llama.cpp's converter");
  }
}

const Architecture& architecture_of(const gguf::File& file) {
  const std::optional<std::string_view> name = file.metadata().string("general.architecture");
  refuse_by_kind(file.metadata().string("general.type").value_or(""), name.value_or(""));
  if (file.find("per_layer_token_embd.weight") != nullptr &&
      file.find("token_embd.weight") == nullptr) {
    fail("this holds only a model's per-layer embeddings: give the no-ple- file beside it");
  }
  if (!name) fail("key general.architecture is missing");
  std::string known;
  for (const Architecture& architecture : architectures) {
    if (architecture.name == *name) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.name);
  }
  fail("gannet does not run the {} architecture, only {}", *name, known);
}

}  // namespace

Blueprint read_blueprint(const gguf::File& file, const gguf::File* head_file,
                         std::span<const AdapterChoice> adapters) {
  return naming_file(file.name(), [&] {
    const Architecture& architecture = architecture_of(file);
    Loader loader(file, architecture.name, head_file);
    Decoder decoder(loader, adapters);
    architecture.build(decoder);
    decoder.folding.refuse_unused_names();
    decoder.adapters.refuse_unused_tensors();
    Blueprint blueprint = loader.finish(std::move(decoder.graph));
    if (head_file != nullptr && !blueprint.head) {
      fail("gannet runs no draft head for {}", architecture.name);
    }
    return blueprint;
  });
}

std::unique_ptr<Model> load_model(const gguf::File& file, Device& device,
                                  const LoadProgress& progress) {
  return std::make_unique<Model>(read_blueprint(file), std::vector{&device}, Placement{}, progress);
}

}  // namespace gannet
