#pragma once

#include <filesystem>

#include "engine/files/convert/families.h"
#include "engine/files/gguf/writer.h"

namespace gannet::convert {

// Sets the tokenizer's keys, the chat template and the suggested sampling, from the folder's
// tokenizer.json and the settings beside it.
void convert_vocabulary(const std::filesystem::path& folder, const Config& model,
                        gguf::Writer& writer);

}  // namespace gannet::convert
