#include "engine/files/gguf/writer.h"

#include <algorithm>
#include <cassert>

#include "engine/files/gguf/file.h"
#include "kernels/base/arithmetic.h"

namespace gannet::gguf {
namespace {

constexpr uint32_t version = 3;
constexpr size_t alignment = 32;
constexpr size_t piece_bytes = 4 << 20;

size_t byte_count(Format format, std::span<const int64_t> shape) {
  assert(!shape.empty() && shape[0] % info(format).block_size == 0);
  return info(format).row_bytes(element_count(shape));
}

}  // namespace

void Writer::add_tensor(std::string name, Format format, std::vector<int64_t> shape, Fill fill) {
  const size_t bytes = byte_count(format, shape);
  tensors_.push_back({std::move(name), format, std::move(shape), bytes, std::move(fill)});
}

void Writer::add_tensor(std::string name, Format format, std::vector<int64_t> shape,
                        std::span<const std::byte> data) {
  assert(data.size() == byte_count(format, shape));
  const size_t row_bytes = info(format).row_bytes(shape[0]);
  add_tensor(std::move(name), format, std::move(shape),
             [copy = std::vector(data.begin(), data.end()), row_bytes](int64_t first_row,
                                                                       std::span<std::byte> to) {
               std::copy_n(&copy[first_row * row_bytes], to.size(), to.begin());
             });
}

void Writer::copy(std::string_view key, const Value& value) {
  constexpr size_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};  // By ValueType.
  std::string& bytes = keys_[std::string(key)] = {};
  if (value.is_array) append(bytes, ValueType::Array);
  append(bytes, value.type);
  const auto append_all = [&]<typename T>(const std::vector<T>& elements) {
    if (value.is_array) append(bytes, uint64_t(elements.size()));
    for (const T& element : elements) {
      if constexpr (std::is_same_v<T, int64_t>) {
        bytes.append(reinterpret_cast<const char*>(&element), sizes[size_t(value.type)]);
      } else if constexpr (std::is_same_v<T, double>) {
        value.type == ValueType::F32 ? append(bytes, float(element)) : append(bytes, element);
      } else {
        append(bytes, element);
      }
    }
  };
  std::visit(append_all, value.elements);
}

std::string Writer::header() const {
  std::string bytes = "GGUF";
  append(bytes, version);
  append(bytes, uint64_t(tensors_.size()));
  append(bytes, uint64_t(keys_.size()));
  for (const auto& [key, value] : keys_) {
    append(bytes, key);
    bytes += value;
  }
  uint64_t offset = 0;
  for (const Entry& tensor : tensors_) {
    append(bytes, tensor.name);
    append(bytes, uint32_t(tensor.shape.size()));
    for (const int64_t length : tensor.shape) append(bytes, length);
    append(bytes, tensor.format);
    append(bytes, offset);
    offset += round_up(tensor.bytes, alignment);
  }
  bytes.resize(round_up(bytes.size(), alignment));
  return bytes;
}

void Writer::write(const std::filesystem::path& path) const {
  AtomicFile file(path, file_kind);
  file.write(header());
  std::vector<std::byte> data;
  for (const Entry& tensor : tensors_) {
    const size_t row_bytes = info(tensor.format).row_bytes(tensor.shape[0]);
    for (size_t done = 0; done < tensor.bytes; done += data.size()) {
      data.resize(std::min(round_up(piece_bytes, row_bytes), tensor.bytes - done));
      tensor.fill(int64_t(done / row_bytes), data);
      file.write(data);
    }
    file.write(std::string(round_up(tensor.bytes, alignment) - tensor.bytes, '\0'));
  }
  file.commit();
}

}  // namespace gannet::gguf
