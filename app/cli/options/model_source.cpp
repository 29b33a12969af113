#include "app/cli/options/model_source.h"

#include <utility>

#include "app/cli/values.h"
#include "app/model_names.h"
#include "app/terminal/output.h"
#include "app/terminal/signals.h"
#include "app/terminal/table.h"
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

// What the hub's functions need to show their progress, and to stop at Ctrl+C.
struct Download {
  hub::Settings settings = hub::Settings::from_environment();
  hub::Callbacks callbacks{.on_substitute = note};
  InterruptScope interrupt;
  ProgressBar bar;
  bool is_announced = false;

  Download(std::string_view name, const HubOptions& hub, Needs needs) {
    if (!hub.token.empty()) settings.token = hub.token;
    settings.offline |= hub.offline;
    callbacks.progress = [this, name](const Progress& progress) {
      interrupt.exit_if_raised();
      if (progress.action == "Downloading" && !std::exchange(is_announced, true)) {
        note(fmt::format("Fetching {} into {}", name, settings.cache.string()));
      }
      show_progress(bar, progress);
    };
    if (needs == Needs::File) return;
    callbacks.check = [needs](const gguf::File& file) {
      read_blueprint(file);
      if (needs == Needs::WeightsAndTokenizer) const Tokenizer trial(file.metadata());
    };
  }
};

}  // namespace

void declare_model_flags(Flags& flags, ModelSource& source, HubOptions& hub) {
  flags.group("Model");
  flags
      .add("-m --model FILE", "A GGUF file, or a name from `gannet models`",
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
  if (source.path.empty()) {
    const std::string_view name = source.repository.empty() ? default_model : source.repository;
    Download download(name, hub, needs);
    return hub::fetch(download.settings, name, hub.file, download.callbacks);
  }
  std::error_code absent;
  if (std::filesystem::exists(source.path, absent) && !std::filesystem::is_directory(source.path)) {
    return source.path;
  }
  const std::optional<StoredModel> named = ModelNames().find(source.path);
  return named ? named->path : std::filesystem::path(source.path);
}

hub::Pulled pull_model(const std::string& name, const HubOptions& hub) {
  Download download(name, hub, Needs::WeightsAndTokenizer);
  return hub::pull(download.settings, name, hub.file, download.callbacks);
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
