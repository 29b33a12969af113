#include "engine/files/gguf/metadata.h"

#include "kernels/base/error.h"

namespace gannet::gguf {

std::string_view type_name(ValueType type) {
  constexpr std::string_view names[] = {"u8",   "i8",     "u16",   "i16", "u32", "i32", "f32",
                                        "bool", "string", "array", "u64", "i64", "f64"};
  return names[size_t(type)];
}

const Value* Metadata::find(std::string_view key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? nullptr : &entry->second;
}

void Metadata::override_key(const std::string& key, const Scalar& value) {
  const auto keep = [&](const std::string& text) -> std::string_view {
    return *own_strings_.emplace_back(std::make_shared<const std::string>(text));
  };
  Value& entry = entries_[keep(key)];
  const auto store = [&]<typename T>(const T& given) {
    overrides_ += fmt::format("{} = {}\n", key, given);
    if constexpr (std::is_same_v<T, std::string>) {
      entry = {ValueType::String, false, std::vector{keep(given)}};
    } else if constexpr (std::is_same_v<T, double>) {
      entry = {ValueType::F64, false, std::vector{given}};
    } else {
      entry = {std::is_same_v<T, bool> ? ValueType::Bool : ValueType::I64, false,
               std::vector<int64_t>{given}};
    }
  };
  std::visit(store, value);
}

template <typename T>
std::span<const T> Metadata::array(std::string_view key, std::string_view expected) const {
  const Value* value = find(key);
  if (value == nullptr) return {};
  const auto* elements = std::get_if<std::vector<T>>(&value->elements);
  if (elements == nullptr) {
    fail("{}: key {} should hold {}, but its type is {}", file_name_, key, expected,
         type_name(value->type));
  }
  return *elements;
}

template <typename T>
std::optional<T> Metadata::scalar(std::string_view key, std::string_view expected) const {
  const Value* value = find(key);
  if (value == nullptr) return std::nullopt;
  if (value->is_array) fail("{}: key {} should hold {}, not an array", file_name_, key, expected);
  return array<T>(key, expected).front();
}

std::optional<int64_t> Metadata::integer(std::string_view key) const {
  return scalar<int64_t>(key, "an integer");
}

std::optional<double> Metadata::real(std::string_view key) const {
  const Value* value = find(key);
  if (value != nullptr && std::holds_alternative<std::vector<int64_t>>(value->elements)) {
    return scalar<int64_t>(key, "a number");
  }
  return scalar<double>(key, "a number");
}

std::optional<bool> Metadata::flag(std::string_view key) const {
  const std::optional<int64_t> value = scalar<int64_t>(key, "a boolean");
  return value ? std::optional(*value != 0) : std::nullopt;
}

std::optional<std::string_view> Metadata::string(std::string_view key) const {
  return scalar<std::string_view>(key, "a string");
}

std::span<const int64_t> Metadata::integers(std::string_view key) const {
  return array<int64_t>(key, "integers");
}

std::span<const double> Metadata::reals(std::string_view key) const {
  return array<double>(key, "real numbers");
}

std::span<const std::string_view> Metadata::strings(std::string_view key) const {
  return array<std::string_view>(key, "strings");
}

}  // namespace gannet::gguf
