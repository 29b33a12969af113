// Where a user's programs keep things. Each is empty if the user has no home, and may not exist
// yet. They are the same on every system, as Hugging Face's cache is.
#pragma once

#include <filesystem>
#include <string>

namespace gannet {

std::filesystem::path user_cache_folder();   // For what can be made again.
std::filesystem::path user_state_folder();   // For what cannot.
std::filesystem::path user_config_folder();  // For what the user writes.

// Expands a leading ~/, which reaches a program when no shell has seen it.
std::filesystem::path expand_home(const std::string& path);

}  // namespace gannet
