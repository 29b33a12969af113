#include "engine/files/gguf/writer.h"

#include <algorithm>
#include <cassert>
#include <numeric>

#include "kernels/base/arithmetic.h"

namespace gannet::gguf {
namespace {

constexpr uint32_t version = 3;
constexpr size_t alignment = 32;

size_t byte_count(Format format, std::span<const int64_t> shape) {
  assert(!shape.empty() && shape[0] % info(format).block_size == 0);
  return info(format).row_bytes(
      std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
}

}  // namespace

void Writer::add_tensor(std::string name, Format format, std::vector<int64_t> shape, Fill fill) {
  const size_t bytes = byte_count(format, shape);
  tensors_.push_back({std::move(name), format, std::move(shape), bytes, std::move(fill)});
}

void Writer::add_tensor(std::string name, Format format, std::vector<int64_t> shape,
                        std::span<const std::byte> data) {
  assert(data.size() == byte_count(format, shape));
  add_tensor(std::move(name), format, std::move(shape),
             [copy = std::vector(data.begin(), data.end())](std::span<std::byte> to) {
               std::ranges::copy(copy, to.begin());
             });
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
    data.assign(round_up(tensor.bytes, alignment), std::byte{0});
    tensor.fill(std::span(data).first(tensor.bytes));
    file.write(data);
  }
  file.commit();
}

}  // namespace gannet::gguf
