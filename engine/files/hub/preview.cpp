#include "engine/files/hub/preview.h"

#include <map>

namespace gannet::hub {
namespace {

// Loading reads a model's short vectors, and some are divisors. So those are all ones, not zeros.
std::string made_up_values(const gguf::Tensor& tensor) {
  constexpr int64_t longest_vector = 1 << 16;
  using namespace std::string_view_literals;
  const std::string_view one = tensor.format == Format::F32    ? "\0\0\x80\x3f"sv
                               : tensor.format == Format::F16  ? "\0\x3c"sv
                               : tensor.format == Format::BF16 ? "\x80\x3f"sv
                                                               : ""sv;
  std::string values;
  if (tensor.element_count() > longest_vector) return values;
  for (int64_t i = 0; i < tensor.element_count(); ++i) values += one;
  return values;
}

}  // namespace

gguf::File preview(Remote& remote, const Parts& parts) {
  std::map<std::string, std::shared_ptr<OpenFile>> files;  // By the name that errors give.
  for (const std::string& path : parts) {
    const std::string_view header = remote.gguf_header(path);
    auto& file = files[remote.name_of(path)];
    file = std::make_shared<OpenFile>(remote.blob(path).size,
                                      "cannot hold a model's header in memory");
    file->write_at(0, header);
  }
  std::map<const MappedFile*, OpenFile*> behind;
  const gguf::File::Opener open = [&](const std::filesystem::path& name) {
    const auto file = files.find(name.generic_string());
    if (file == files.end()) fail("{}: this part of the split model is missing", name.string());
    auto mapping = std::make_shared<const MappedFile>(file->second);
    behind[mapping.get()] = file->second.get();
    return mapping;
  };
  const gguf::File empty(remote.name_of(parts.front()), open);
  for (const gguf::Tensor& tensor : empty.tensors()) {
    const auto offset = size_t(tensor.data.data() - tensor.mapping->bytes().data());
    behind.at(tensor.mapping.get())->write_at(offset, made_up_values(tensor));
  }
  return {empty.name(), open};  // Mapped anew, now that the files are finished.
}

}  // namespace gannet::hub
