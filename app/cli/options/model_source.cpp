#include "app/cli/options/model_source.h"

#include <utility>

#include "app/cli/values.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"
#include "app/terminal/table.h"
#include "engine/files/hub/hub.h"
#include "engine/files/quantize/file_types.h"
#include "engine/text/tokenizer/tokenizer.h"
#include "models/registry.h"

namespace gannet::app {
namespace {

// An empty name, as from an unset shell variable, must not fetch the default model.
const std::string& not_empty(const std::string& name) {
  if (name.empty()) fail("the model's name is empty");
  return name;
}

}  // namespace

void declare_model_flags(Flags& flags, ModelSource& source, HubOptions& hub) {
  flags.group("Model");
  flags
      .add("-m --model FILE", "A GGUF file",
           [&](const std::string& path) { source = {.path = not_empty(path)}; })
      .environment = "LLAMA_ARG_MODEL";
  flags
      .add("-hf -hfr --hf-repo OWNER/REPO[:QUANT]",
           fmt::format("A Hugging Face model (default: {})", default_model),
           [&](const std::string& name) { source = {.repository = not_empty(name)}; })
      .environment = "LLAMA_ARG_HF_REPO";
  declare_hub_flags(flags, hub);
}

void declare_hub_flags(Flags& flags, HubOptions& hub) {
  flags.add("-hff --hf-file PATH", "An exact file in that repository", store(hub.file));
  flags.add("-hft --hf-token TOKEN", "An access token (default: HF_TOKEN)", store(hub.token));
  flags.add("--offline", "Use only models that are already cached", assign(hub.offline, true));
}

std::filesystem::path model_file(const ModelSource& source, const HubOptions& hub, Needs needs) {
  if (!source.path.empty()) return source.path;
  hub::Settings settings = hub::Settings::from_environment();
  if (!hub.token.empty()) settings.token = hub.token;
  settings.offline |= hub.offline;

  const std::string_view name = source.repository.empty() ? default_model : source.repository;
  const InterruptScope interrupt;
  ProgressBar bar;
  bool announced = false;
  hub::Callbacks callbacks{.on_substitute = note};
  callbacks.progress = [&](const Progress& progress) {
    interrupt.exit_if_raised();
    if (!std::exchange(announced, true)) {
      note(fmt::format("Fetching {} into {}", name, settings.cache.string()));
    }
    show_progress(bar, progress);
  };
  if (needs != Needs::File) {
    callbacks.check = [&](const gguf::File& file) {
      read_blueprint(file);
      if (needs == Needs::WeightsAndTokenizer) const Tokenizer trial(file.metadata());
    };
  }
  return hub::fetch(settings, name, hub.file, callbacks);
}

void show_progress(ProgressBar& bar, const Progress& progress) {
  bar.update(fmt::format("{} {}", progress.action, progress.name),
             double(progress.done) / double(std::max<uint64_t>(progress.total, 1)),
             "of " + format_bytes(double(progress.total)));
}

std::string_view file_type_label(const gguf::Metadata& metadata) {
  const int64_t id = metadata.integer("general.file_type").value_or(-1);
  if (id == 42) return "F8_E4M3";  // gannet runs it, but does not write it.
  const quantizing::FileType* type = quantizing::find_file_type(std::to_string(id));
  return type == nullptr ? "mixed" : type->label.empty() ? type->name : type->label;
}

}  // namespace gannet::app
