// Where a model's draft (MTP) head is: in its own file, or in one beside it.
#pragma once

#include <filesystem>
#include <vector>

#include "engine/files/gguf/file.h"

namespace gannet {

bool has_draft_head(const gguf::File& file);
bool is_only_a_draft_head(const gguf::File& file);

// The files named mtp-*.gguf in the model's folder, those whose names are most like its own first.
// They may be for other models.
std::vector<std::filesystem::path> head_files_beside(const std::filesystem::path& model);

}  // namespace gannet
