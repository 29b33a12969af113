#include "engine/files/json_node.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/text/utf8.h"
#include "kernels/platform/mapped_file.h"

namespace gannet {
namespace {

// Hears a document's parts from the parser, and keeps none of them.
class LimitWatcher {
 public:
  explicit LimitWatcher(const JsonLimits& limits) : left_(limits) {}

  bool null() { return count_value(); }
  bool boolean(bool /*value*/) { return count_value(); }
  bool number_integer(int64_t /*value*/) { return count_value(); }
  bool number_unsigned(uint64_t /*value*/) { return count_value(); }
  bool number_float(double /*value*/, const std::string& /*text*/) { return count_value(); }
  bool string(std::string& /*value*/) { return count_value(); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return count_value(); }
  bool start_object(size_t size) { return start_array(size); }
  bool end_object() { return end_array(); }
  bool parse_error(size_t /*at*/, const std::string& /*token*/, const std::exception& /*error*/) {
    return false;
  }

  bool start_array(size_t /*size*/) {
    if (members_.size() == left_.depth) fail("it nests too deeply");
    members_.push_back(0);
    return count_value();
  }
  bool end_array() {
    members_.pop_back();
    return true;
  }
  bool key(std::string& /*name*/) {
    if (left_.comparisons < members_.back()) fail("its objects have too many members");
    left_.comparisons -= members_.back()++;
    return true;
  }

 private:
  bool count_value() {
    if (left_.values-- == 0) fail("it has too many values");
    return true;
  }

  JsonLimits left_;
  std::vector<size_t> members_;  // Of each value that is open.
};

}  // namespace

void check_json_limits(std::string_view text, const JsonLimits& limits) {
  LimitWatcher watcher(limits);
  nlohmann::json::sax_parse(text, &watcher);
}

template <typename Json>
struct JsonNode<Json>::Document {
  std::string source;
  Json root;
};

template <typename Json>
JsonNode<Json> JsonNode<Json>::parse(std::string_view text, std::string source) {
  Json root;
  try {
    if (std::is_same_v<JsonNode, Field>) check_json_limits(text, {});
    root = Json::parse(text);
  } catch (const typename Json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    fail("{}: not valid JSON at line {}", source, line);
  } catch (const typename Json::out_of_range&) {
    fail("{}: a number is out of range", source);
  } catch (const Error& error) {
    fail("{}: {}", source, error.what());
  }
  const auto document = std::make_shared<Document>(Document{std::move(source), std::move(root)});
  return {document, &document->root, ""};
}

template <typename Json>
JsonNode<Json> JsonNode<Json>::read(const std::filesystem::path& path) {
  const MappedFile file(path);
  utf8::check(file.text(), path.string());
  return parse(file.text(), path.string());
}

template <typename Json>
JsonNode<Json> JsonNode<Json>::read_if_present(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read(path) : parse("null", path.string());
}

template <typename Json>
JsonNode<Json> JsonNode<Json>::operator[](std::string_view key) const {
  static const Json absent;
  const auto found = value_->find(key);
  return member(key, found == value_->end() ? absent : *found);
}

template <typename Json>
JsonNode<Json> JsonNode<Json>::member(std::string_view key, const Json& value) const {
  return {document_, &value, (place_.empty() ? "" : place_ + ".") + std::string(key)};
}

template <typename Json>
std::string JsonNode<Json>::dump() const {
  return value_->dump();
}

template <typename Json>
JsonNode<Json>::operator bool() const {
  return !value_->is_null();
}
template <typename Json>
bool JsonNode<Json>::is_string() const {
  return value_->is_string();
}
template <typename Json>
bool JsonNode<Json>::is_array() const {
  return value_->is_array();
}
template <typename Json>
const std::string& JsonNode<Json>::source() const {
  return document_->source;
}

template <typename Json>
void JsonNode<Json>::expect(bool holds, std::string_view kind) const {
  if (!*this) refuse("is missing");
  if (!holds) refuse("should be {}", kind);
}

template <typename Json>
const std::string& JsonNode<Json>::string() const {
  expect(is_string(), "a string");
  return value_->template get_ref<const std::string&>();
}

template <typename Json>
uint64_t JsonNode<Json>::natural() const {
  expect(value_->is_number_unsigned(), "a whole number, 0 or more");
  return value_->template get<uint64_t>();
}

template <typename Json>
uint32_t JsonNode<Json>::count() const {
  const double value = real();
  expect(value >= 1 && value <= 0x1p24 && value == uint32_t(value),
         "a whole number from 1 to 16777216");
  return uint32_t(value);
}

template <typename Json>
double JsonNode<Json>::real() const {
  expect(value_->is_number(), "a number");
  return value_->template get<double>();
}

template <typename Json>
double JsonNode<Json>::real(double least, double most) const {
  expect(real() >= least && real() <= most, fmt::format("from {} to {}", least, most));
  return real();
}

template <typename Json>
int64_t JsonNode<Json>::integer(int64_t least, int64_t most) const {
  const bool is_whole =
      value_->is_number_integer() || (std::abs(real()) < 0x1p53 && real() == std::floor(real()));
  const bool is_too_large = value_->is_number_unsigned() && natural() > uint64_t(INT64_MAX);
  const int64_t value = is_whole ? value_->template get<int64_t>() : 0;
  expect(is_whole && !is_too_large && value >= least && value <= most,
         fmt::format("a whole number from {} to {}", least, most));
  return value;
}

template <typename Json>
bool JsonNode<Json>::flag_or(bool absent) const {
  if (!*this) return absent;
  expect(value_->is_boolean(), "true or false");
  return value_->template get<bool>();
}

template <typename Json>
std::vector<JsonNode<Json>> JsonNode<Json>::elements() const {
  if (*this) expect(is_array(), "a list");
  std::vector<JsonNode<Json>> result;
  for (const Json& element : *value_) {
    result.push_back({document_, &element, fmt::format("{}[{}]", place_, result.size())});
  }
  return result;
}

template <typename Json>
std::vector<std::pair<std::string_view, JsonNode<Json>>> JsonNode<Json>::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string_view, JsonNode<Json>>> result;
  for (const auto& [key, value] : value_->template get_ref<const typename Json::object_t&>()) {
    result.emplace_back(key, member(key, value));
  }
  return result;
}

template class JsonNode<nlohmann::json>;
template class JsonNode<nlohmann::ordered_json>;

}  // namespace gannet
