#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/formats/format.h"
#include "kernels/platform/mapped_file.h"

namespace gannet::convert {

struct StoredTensor {
  std::string file, name;      // For messages.
  Format format;               // F32, F16 or BF16.
  std::vector<int64_t> shape;  // The contiguous axis last.
  std::span<const std::byte> data;
  std::shared_ptr<const MappedFile> mapping;
};

using Checkpoint = std::map<std::string, StoredTensor, std::less<>>;

// Maps the folder's STEM.safetensors, or else the shards that its index names. Every length is
// checked against its file.
Checkpoint read_safetensors(const std::filesystem::path& folder, const std::string& stem);

}  // namespace gannet::convert
