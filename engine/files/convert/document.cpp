#include "engine/files/convert/document.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/text/utf8.h"
#include "kernels/platform/mapped_file.h"

namespace gannet::convert {

using nlohmann::json;

struct Node::Document {
  std::string source;
  json root;
};

Node Node::parse(std::string_view text, std::string source) {
  json root;
  try {
    root = json::parse(text);
  } catch (const json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    fail("{}: not valid JSON at line {}", source, line);
  } catch (const json::out_of_range&) {
    fail("{}: a number is out of range", source);
  }
  const auto document = std::make_shared<Document>(Document{std::move(source), std::move(root)});
  return {document, &document->root, ""};
}

Node Node::read(const std::filesystem::path& path) {
  const MappedFile file(path);
  utf8::check(file.text(), path.string());
  return parse(file.text(), path.string());
}

Node Node::read_if_present(const std::filesystem::path& path) {
  return std::filesystem::exists(path) ? read(path) : parse("null", path.string());
}

Node Node::operator[](std::string_view key) const {
  static const json absent;
  const auto member = value_->find(key);
  return {document_, member == value_->end() ? &absent : &*member,
          (place_.empty() ? "" : place_ + ".") + std::string(key)};
}

Node::operator bool() const { return !value_->is_null(); }
bool Node::is_string() const { return value_->is_string(); }
bool Node::is_array() const { return value_->is_array(); }
const std::string& Node::source() const { return document_->source; }

void Node::expect(bool holds, std::string_view kind) const {
  if (!*this) refuse("is missing");
  if (!holds) refuse("should be {}", kind);
}

const std::string& Node::string() const {
  expect(is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

uint64_t Node::natural() const {
  expect(value_->is_number_unsigned(), "a whole number, 0 or more");
  return value_->get<uint64_t>();
}

uint32_t Node::count() const {
  const double value = real();
  expect(value >= 1 && value <= 0x1p24 && value == uint32_t(value),
         "a whole number from 1 to 16777216");
  return uint32_t(value);
}

double Node::real() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

bool Node::flag_or(bool absent) const {
  if (!*this) return absent;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::vector<Node> Node::elements() const {
  if (*this) expect(is_array(), "a list");
  std::vector<Node> result;
  for (const json& element : *value_) {
    result.push_back({document_, &element, fmt::format("{}[{}]", place_, result.size())});
  }
  return result;
}

std::vector<std::pair<std::string_view, Node>> Node::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string_view, Node>> result;
  for (const auto& [key, value] : value_->get_ref<const json::object_t&>()) {
    result.emplace_back(key, (*this)[key]);
  }
  return result;
}

}  // namespace gannet::convert
