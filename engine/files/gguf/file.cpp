#include "engine/files/gguf/file.h"

#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"

namespace gannet::gguf {
namespace {

constexpr uint32_t max_axes = 4;
// Each is far above any real file's: see docs/limits.md.
constexpr uint64_t max_keys = 1 << 16;
constexpr uint64_t max_tensors = 1 << 20;
constexpr uint64_t max_elements = 1 << 24;
constexpr uint64_t max_string_bytes = 1 << 28;
constexpr int64_t default_alignment = 32;

class HeaderCutShort : public Error {
 public:
  using Error::Error;
};

// Reads fields in order, and never past the end.
class Cursor {
 public:
  Cursor(std::span<const std::byte> bytes, std::string file_name)
      : bytes_(bytes), file_name_(std::move(file_name)) {}

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    fail("{}: {}", file_name_, fmt::format(cause, std::forward<Args>(args)...));
  }

  size_t position() const { return position_; }

  // Call it before trusting a count from the file.
  void expect_room(uint64_t count, size_t bytes_each) const {
    if (count > (bytes_.size() - position_) / bytes_each) {
      throw HeaderCutShort(
          fmt::format("{}: the file is cut short or damaged: its header runs past its {} bytes",
                      file_name_, bytes_.size()));
    }
  }

  void expect_at_most(uint64_t count, uint64_t limit, std::string_view what) const {
    if (count > limit) refuse("it has {} {}, and the limit is {}", count, what, limit);
  }

  template <typename T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof(T)), sizeof(T));
    return value;
  }

  std::string_view string() {
    const auto length = number<uint64_t>();
    const char* start = take(length);
    expect_at_most(length, max_string_bytes, "bytes in a string");
    return {start, length};
  }

 private:
  const char* take(uint64_t count) {
    expect_room(count, 1);
    position_ += count;
    return reinterpret_cast<const char*>(bytes_.data() + position_ - count);
  }

  std::span<const std::byte> bytes_;
  std::string file_name_;
  size_t position_ = 0;
};

// What a file that does not start with GGUF's magic most likely is.
std::string_view diagnose(std::string_view text) {
  if (text.empty()) return "the file is empty";
  if (text.starts_with("version https://git-lfs")) {
    return "this is a Git LFS pointer, not the model; run `git lfs pull`";
  }
  const size_t first = text.substr(0, 256).find_first_not_of("\uFEFF \t\r\n");
  if (first != text.npos && text[first] == '<' && text.substr(0, 8).find('\0') == text.npos)
    return "this is a web page, not a GGUF file";
  if (text.size() > 9 && text.substr(8, 2) == "{\"") {
    return "this is a safetensors file, not GGUF; run `gannet convert` on its folder";
  }
  return "not a GGUF file";
}

uint32_t read_version(Cursor& cursor, std::string_view text) {
  if (!text.starts_with("GGUF")) cursor.refuse("{}", diagnose(text));
  cursor.number<uint32_t>();
  const auto version = cursor.number<uint32_t>();
  if (version != 0 && (version & 0xffff) == 0) cursor.refuse("big-endian GGUF is not supported");
  if (version != 2 && version != 3) {
    cursor.refuse("GGUF version {} is not supported, only 2 and 3", version);
  }
  return version;
}

template <typename Stored, typename Held>
std::vector<Held> read_elements(Cursor& cursor, uint64_t count) {
  constexpr bool is_string = std::is_same_v<Held, std::string_view>;
  cursor.expect_room(count, sizeof(Stored));
  cursor.expect_at_most(count, max_elements, "values in an array");
  std::vector<Held> elements(count);
  for (Held& element : elements) {
    if constexpr (is_string) {
      element = cursor.string();
    } else {
      element = Held(cursor.number<Stored>());
    }
  }
  return elements;
}

Value read_value(Cursor& cursor, std::string_view key) {
  auto type = cursor.number<ValueType>();
  const bool is_array = type == ValueType::Array;
  if (is_array) type = cursor.number<ValueType>();
  const uint64_t count = is_array ? cursor.number<uint64_t>() : 1;
  switch (type) {
    case ValueType::U8:
    case ValueType::Bool:
      return {type, is_array, read_elements<uint8_t, int64_t>(cursor, count)};
    case ValueType::I8:
      return {type, is_array, read_elements<int8_t, int64_t>(cursor, count)};
    case ValueType::U16:
      return {type, is_array, read_elements<uint16_t, int64_t>(cursor, count)};
    case ValueType::I16:
      return {type, is_array, read_elements<int16_t, int64_t>(cursor, count)};
    case ValueType::U32:
      return {type, is_array, read_elements<uint32_t, int64_t>(cursor, count)};
    case ValueType::I32:
      return {type, is_array, read_elements<int32_t, int64_t>(cursor, count)};
    case ValueType::U64:
    case ValueType::I64:
      return {type, is_array, read_elements<int64_t, int64_t>(cursor, count)};
    case ValueType::F32:
      return {type, is_array, read_elements<float, double>(cursor, count)};
    case ValueType::F64:
      return {type, is_array, read_elements<double, double>(cursor, count)};
    case ValueType::String:
      return {type, is_array, read_elements<uint64_t, std::string_view>(cursor, count)};
    case ValueType::Array:
      cursor.refuse("key {} holds nested arrays, which are not supported", key);
  }
  cursor.refuse("key {} has the unknown type {}", key, uint32_t(type));
}

struct TensorEntry {
  Tensor tensor;
  uint64_t offset;  // From the start of the data.
};

TensorEntry read_tensor_entry(Cursor& cursor) {
  Tensor tensor{.name = cursor.string()};
  const auto axes = cursor.number<uint32_t>();
  if (axes > max_axes) cursor.refuse("tensor {} has {} axes", tensor.name, axes);
  tensor.shape = read_elements<int64_t, int64_t>(cursor, axes);
  if (tensor.shape.empty()) tensor.shape = {1};
  int64_t most_bytes = sizeof(double);
  for (const int64_t length : tensor.shape) {
    if (length < 0 || __builtin_mul_overflow(most_bytes, length, &most_bytes)) {
      cursor.refuse("tensor {} has an impossible size", tensor.name);
    }
  }
  const auto type_id = cursor.number<uint32_t>();
  const FormatInfo* format = find_format(type_id);
  if (format == nullptr) cursor.refuse("tensor {} has the unknown format {}", tensor.name, type_id);
  if (tensor.shape[0] % format->block_size != 0) {
    cursor.refuse("tensor {} has rows of {}, not a multiple of {}'s block of {}", tensor.name,
                  tensor.shape[0], format->name, format->block_size);
  }
  tensor.format = format->format;
  return {std::move(tensor), cursor.number<uint64_t>()};
}

struct Header {
  uint32_t version;
  Metadata::Entries keys;
  std::vector<TensorEntry> entries;
};

Header read_header(Cursor& cursor, std::string_view text) {
  Header header{read_version(cursor, text)};
  const auto tensor_count = cursor.number<uint64_t>();
  const auto key_count = cursor.number<uint64_t>();
  cursor.expect_room(std::max(key_count, tensor_count), 1);
  cursor.expect_at_most(key_count, max_keys, "keys");
  cursor.expect_at_most(tensor_count, max_tensors, "tensors");
  for (uint64_t i = 0; i < key_count; ++i) {
    const std::string_view key = cursor.string();
    if (!header.keys.emplace(key, read_value(cursor, key)).second) {
      cursor.refuse("key {} occurs twice", key);
    }
  }
  for (uint64_t i = 0; i < tensor_count; ++i) header.entries.push_back(read_tensor_entry(cursor));
  return header;
}

std::string part_suffix(int64_t index, int64_t count) {
  return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
}

}  // namespace

int64_t element_count(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

bool holds_header(std::string_view start) {
  Cursor cursor(std::as_bytes(std::span(start)), "");
  try {
    read_header(cursor, start);
  } catch (const Error& error) {
    return dynamic_cast<const HeaderCutShort*>(&error) == nullptr;
  }
  return true;
}

File::File(const std::filesystem::path& path)
    : File(path, [&](const std::filesystem::path& part) {
        if (part != path && !std::filesystem::exists(part)) {
          fail("{}: this part of the split model is missing", part.string());
        }
        return std::make_shared<const MappedFile>(part);
      }) {}

File::File(const std::filesystem::path& path, const Opener& open) {
  metadata_ = read_part(path, open);
  if (metadata_.integer("split.count").value_or(1) > 1) read_later_parts(path, open);
}

const Tensor* File::find(std::string_view tensor_name) const {
  const auto entry = tensor_index_.find(tensor_name);
  return entry == tensor_index_.end() ? nullptr : &tensors_[entry->second];
}

Metadata File::read_part(const std::filesystem::path& path, const Opener& open) {
  const auto mapping = mappings_.emplace_back(open(path));
  const std::span<const std::byte> bytes = mapping->bytes();
  Cursor cursor(bytes, path.string());
  auto [version, keys, entries] = read_header(cursor, mapping->text());
  version_ = version;
  Metadata metadata(path.string(), std::move(keys));

  const int64_t alignment = metadata.integer("general.alignment").value_or(default_alignment);
  if (alignment <= 0 || !std::has_single_bit(uint64_t(alignment))) {
    cursor.refuse("general.alignment is {}, not a power of two", alignment);
  }
  const auto data = bytes.subspan(std::min(round_up(cursor.position(), alignment), bytes.size()));
  for (auto& [tensor, offset] : entries) {
    const size_t size = info(tensor.format).row_bytes(tensor.element_count());
    if (offset % alignment != 0) cursor.refuse("tensor {} is not aligned", tensor.name);
    if (offset > data.size() || size > data.size() - offset) {
      cursor.refuse("the file is cut short: tensor {} runs past its {} bytes", tensor.name,
                    bytes.size());
    }
    tensor.data = data.subspan(offset, size);
    tensor.mapping = mapping;
    if (!tensor_index_.emplace(tensor.name, tensors_.size()).second) {
      cursor.refuse("tensor {} occurs twice", tensor.name);
    }
    tensors_.push_back(std::move(tensor));
  }
  return metadata;
}

void File::read_later_parts(const std::filesystem::path& first_path, const Opener& open) {
  const int64_t count = *metadata_.integer("split.count");
  const std::string first_suffix = part_suffix(0, count);
  std::string stem = first_path.string();
  if (metadata_.integer("split.no") != 0 || !stem.ends_with(first_suffix)) {
    fail("{}: this is one of {} parts; give the first, named *{}", name(), count, first_suffix);
  }
  stem.resize(stem.size() - first_suffix.size());
  for (int64_t index = 1; index < count; ++index) {
    const std::string path = stem + part_suffix(index, count);
    if (read_part(path, open).integer("split.no") != index) {
      fail("{}: this is not part {} of {}", path, index + 1, count);
    }
  }
  const auto found = int64_t(tensors_.size());
  const int64_t expected = metadata_.integer("split.tensors.count").value_or(found);
  if (found != expected) fail("{}: its parts hold {} tensors, not {}", name(), found, expected);
}

}  // namespace gannet::gguf
