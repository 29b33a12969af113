#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "engine/chat/conversation.h"

namespace gannet {

// A chat as a JSON file: see docs/usage.md.
struct SavedChat {
  std::string model;                            // The path of its GGUF file.
  std::map<std::string, std::string> settings;  // As `/set` takes them.
  Transcript transcript;
};

// Replaces the file in one step. Throws, and leaves it, if it holds anything but a saved chat.
void save_chat(const std::filesystem::path& path, const SavedChat& chat);
// Errors start with `file_name`.
SavedChat parse_saved_chat(std::string_view text, std::string_view file_name);

}  // namespace gannet
