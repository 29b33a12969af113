#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gannet::gguf {

// The values are GGUF's own ids.
enum class ValueType : uint32_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

std::string_view type_name(ValueType type);

// A scalar is held as an array of one. Booleans count as integers; strings point into the file.
struct Value {
  ValueType type = ValueType::U8;  // Of the elements, for an array.
  bool is_array = false;
  std::variant<std::vector<int64_t>, std::vector<double>, std::vector<std::string_view>> elements;
};

// A file's keys. A getter gives nothing for an absent key, and throws for one of the wrong type.
class Metadata {
 public:
  using Entries = std::map<std::string_view, Value, std::less<>>;

  Metadata() = default;
  Metadata(std::string file_name, Entries entries)
      : file_name_(std::move(file_name)), entries_(std::move(entries)) {}

  const std::string& file_name() const { return file_name_; }
  const Entries& entries() const { return entries_; }
  const Value* find(std::string_view key) const;

  // Sets a key, whether or not the file has it.
  using Scalar = std::variant<int64_t, double, bool, std::string>;
  void override_key(const std::string& key, const Scalar& value);
  const std::string& overrides() const { return overrides_; }  // A line for each.

  std::optional<int64_t> integer(std::string_view key) const;
  std::optional<double> real(std::string_view key) const;  // Takes an integer too.
  std::optional<bool> flag(std::string_view key) const;
  std::optional<std::string_view> string(std::string_view key) const;

  // A scalar reads as an array of one, and an absent key as an empty array.
  std::span<const int64_t> integers(std::string_view key) const;
  std::span<const double> reals(std::string_view key) const;
  std::span<const std::string_view> strings(std::string_view key) const;

 private:
  template <typename T>
  std::span<const T> array(std::string_view key, std::string_view expected) const;
  template <typename T>
  std::optional<T> scalar(std::string_view key, std::string_view expected) const;

  std::string file_name_;
  Entries entries_;
  std::string overrides_;
  std::vector<std::shared_ptr<const std::string>> own_strings_;  // That entries point into.
};

}  // namespace gannet::gguf
