#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "engine/files/atomic_file.h"
#include "engine/files/gguf/metadata.h"
#include "kernels/formats/format.h"

namespace gannet::gguf {

inline constexpr FileKind file_kind{"a GGUF file", "GGUF"};

// Collects keys and tensors, and writes them as a GGUF file of version 3.
class Writer {
 public:
  // Makes some whole rows of a tensor while the file is written, so that few are in memory at once.
  using Fill = std::function<void(int64_t first_row, std::span<std::byte> rows)>;

  // Sets a key to a number, a bool, a string, or a std::vector of one of those. The C++ type
  // becomes the stored type, and llama.cpp insists on it: mostly uint32_t and float.
  template <typename T>
  void set(std::string_view key, const T& value) {
    std::string& bytes = keys_[std::string(key)] = {};
    append(bytes, type_of<T>());
    append(bytes, value);
  }
  void copy(std::string_view key, const Value& value);  // As another file stores it.
  void erase(std::string_view key) { keys_.erase(std::string(key)); }

  // `shape` has the contiguous axis first.
  void add_tensor(std::string name, Format format, std::vector<int64_t> shape, Fill fill);
  // Copies `data`.
  void add_tensor(std::string name, Format format, std::vector<int64_t> shape,
                  std::span<const std::byte> data);

  // The file appears whole or not at all.
  void write(const std::filesystem::path& path) const;

 private:
  struct Entry {
    std::string name;
    Format format;
    std::vector<int64_t> shape;
    size_t bytes;
    Fill fill;
  };

  template <typename T>
  static constexpr ValueType type_of() {
    using enum ValueType;
    if (std::is_convertible_v<T, std::string_view>) return String;
    if (std::is_class_v<T>) return Array;
    if (std::is_same_v<T, bool>) return Bool;
    if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? F32 : F64;
    if (sizeof(T) == 1) return std::is_signed_v<T> ? I8 : U8;
    if (sizeof(T) == 2) return std::is_signed_v<T> ? I16 : U16;
    if (sizeof(T) == 4) return std::is_signed_v<T> ? I32 : U32;
    return std::is_signed_v<T> ? I64 : U64;
  }

  template <typename T>
  static void append(std::string& bytes, const T& value) {
    if constexpr (type_of<T>() == ValueType::String) {
      append(bytes, uint64_t(std::string_view(value).size()));
      bytes += value;
    } else if constexpr (type_of<T>() == ValueType::Array) {
      append(bytes, type_of<typename T::value_type>());
      append(bytes, uint64_t(value.size()));
      for (const typename T::value_type& element : value) append(bytes, element);
    } else {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    }
  }

  std::string header() const;

  std::map<std::string, std::string> keys_;  // Each value as it is stored: type, then content.
  std::vector<Entry> tensors_;
};

}  // namespace gannet::gguf
