// Which model to run, and getting its file.
#pragma once

#include <filesystem>
#include <string>

#include "app/cli/flags.h"
#include "app/terminal/progress_bar.h"
#include "engine/files/gguf/metadata.h"
#include "engine/files/hub/hub.h"

namespace gannet::app {

inline constexpr std::string_view default_model = "HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0";

// A file or a stored model's name, or a repository on the hub, or with neither the default model.
struct ModelSource {
  std::string path;
  std::string repository;
};

struct HubOptions {
  std::string file;
  std::string token;
  bool offline = false;
};

void declare_model_flags(Flags& flags, ModelSource& source, HubOptions& hub);
void declare_hub_flags(Flags& flags, HubOptions& hub);

// What a command needs of a model.
enum class Needs { File, Weights, WeightsAndTokenizer };

// Downloads the model, and converts it, if it must. One that lacks what the command needs is
// refused before its weights are downloaded.
std::filesystem::path model_file(const ModelSource& source, const HubOptions& hub,
                                 Needs needs = Needs::WeightsAndTokenizer);

hub::Pulled pull_model(const std::string& name, const HubOptions& hub);

// Shows a download or a conversion on `bar`.
void show_progress(ProgressBar& bar, const Progress& progress);

// The publisher's label for the file's mix of formats, such as "Q4_K - Medium".
std::string_view file_type_label(const gguf::Metadata& metadata);

}  // namespace gannet::app
