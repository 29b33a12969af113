// Where a user's programs keep things. Each is empty if the user has no home, and may not exist
// yet.
#pragma once

#include <filesystem>

namespace gannet {

std::filesystem::path home_folder();
std::filesystem::path user_cache_folder();  // For what can be made again.
std::filesystem::path user_state_folder();  // For what cannot.

}  // namespace gannet
