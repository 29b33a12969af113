#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/files/gguf/metadata.h"
#include "kernels/formats/format.h"
#include "kernels/platform/mapped_file.h"

namespace gannet::gguf {

int64_t element_count(std::span<const int64_t> shape);

struct Tensor {
  std::string_view name;
  Format format = Format::F32;  // Any GGUF type: see is_runnable().
  std::vector<int64_t> shape;   // The contiguous axis first.
  std::span<const std::byte> data;
  std::shared_ptr<const MappedFile> mapping;

  int64_t element_count() const { return gguf::element_count(shape); }
};

// A GGUF file of version 2 or 3, with all its parts if it is split. Every length is checked against
// the file; errors start with the file's name.
class File {
 public:
  // Gives the content of the part with this path, or throws.
  using Opener = std::function<std::shared_ptr<const MappedFile>(const std::filesystem::path&)>;

  explicit File(const std::filesystem::path& path);
  File(const std::filesystem::path& path, const Opener& open);

  const std::string& name() const { return metadata_.file_name(); }
  uint32_t version() const { return version_; }
  const Metadata& metadata() const { return metadata_; }
  Metadata& metadata() { return metadata_; }
  std::span<const Tensor> tensors() const { return tensors_; }
  const Tensor* find(std::string_view tensor_name) const;
  const std::vector<std::shared_ptr<const MappedFile>>& parts() const { return mappings_; }

 private:
  // Adds the tensors of one file, and returns its keys.
  Metadata read_part(const std::filesystem::path& path, const Opener& open);
  void read_later_parts(const std::filesystem::path& first_path, const Opener& open);

  std::vector<std::shared_ptr<const MappedFile>> mappings_;
  uint32_t version_ = 0;
  Metadata metadata_;
  std::vector<Tensor> tensors_;
  std::map<std::string_view, size_t> tensor_index_;
};

// Whether the first bytes of a file reach to the end of its header, or to a fault in it.
bool holds_header(std::string_view start);

}  // namespace gannet::gguf
