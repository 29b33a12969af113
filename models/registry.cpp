#include "models/registry.h"

#include "models/architectures.h"

namespace gannet {
namespace {

struct Architecture {
  std::string_view name;
  void (*build)(Decoder&);
};

constexpr Architecture architectures[] = {
    {"llama", build_llama},   {"qwen2", build_qwen2}, {"qwen3", build_qwen3},
    {"qwen35", build_qwen35}, {"lfm2", build_lfm2},
};

const Architecture& architecture_of(const gguf::File& file) {
  const std::optional<std::string_view> name = file.metadata().string("general.architecture");
  if (!name) fail("key general.architecture is missing");
  std::string known;
  for (const Architecture& architecture : architectures) {
    if (architecture.name == *name) return architecture;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", architecture.name);
  }
  fail("gannet does not run the {} architecture, only {}", *name, known);
}

}  // namespace

std::unique_ptr<Model> load_model(const gguf::File& file, Device& device,
                                  const LoadProgress& progress) {
  return naming_file(file.name(), [&] {
    const Architecture& architecture = architecture_of(file);
    Loader loader(file, architecture.name, device, progress);
    Decoder decoder(loader);
    architecture.build(decoder);
    return loader.finish(std::move(decoder.graph));
  });
}

}  // namespace gannet
