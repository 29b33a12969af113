#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace gannet {

// A model that some program has put on this machine under a name.
struct StoredModel {
  enum class Store { HuggingFace, Ollama, LmStudio };

  std::string name;
  std::filesystem::path path;  // Of its first part.
  uint64_t bytes = 0;          // Of all its parts.
  Store store = Store::HuggingFace;
};

}  // namespace gannet
