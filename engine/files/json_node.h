#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/base/error.h"

namespace gannet {

// A place in a JSON document. A getter throws if the value there is absent or of another type,
// naming the source and the place. Null counts as absent.
template <typename Json>
class JsonNode {
 public:
  static JsonNode parse(std::string_view text, std::string source);
  static JsonNode read(const std::filesystem::path& path);
  static JsonNode read_if_present(const std::filesystem::path& path);

  JsonNode operator[](
      std::string_view key) const;  // Absent, unless this is an object with the key.
  explicit operator bool() const;   // Whether there is a value.
  // This node if it has a value or `other` has none, else `other`.
  JsonNode otherwise(const JsonNode& other) const { return *this || !other ? *this : other; }

  bool is_string() const;
  bool is_array() const;
  bool is(std::string_view text) const { return is_string() && string() == text; }

  const Json& json() const { return *value_; }
  std::string dump() const;
  const std::string& string() const;
  uint64_t natural() const;
  uint32_t count() const;  // From 1 to 2^24, so that a product of two does not overflow.
  int64_t integer(int64_t least, int64_t most) const;
  double real() const;
  double real(double least, double most) const;
  bool flag_or(bool absent) const;
  std::string string_or(std::string_view absent) const {
    return *this ? string() : std::string(absent);
  }
  uint32_t count_or(uint32_t absent) const { return *this ? count() : absent; }
  double real_or(double absent) const { return *this ? real() : absent; }

  std::vector<JsonNode> elements() const;  // None for an absent value.
  std::vector<std::pair<std::string_view, JsonNode>> members() const;

  // Throws "SOURCE: PLACE cause".
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    fail("{}: {} {}", source(), place_.empty() ? "the content" : place_,
         fmt::format(cause, std::forward<Args>(args)...));
  }

 private:
  struct Document;

  JsonNode(std::shared_ptr<const Document> document, const Json* value, std::string place)
      : document_(std::move(document)), value_(value), place_(std::move(place)) {}

  JsonNode member(std::string_view key, const Json& value) const;
  const std::string& source() const;
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;  // Never null.
  std::string place_;
};

// For a model's own files, whose objects may be huge.
using Node = JsonNode<nlohmann::json>;
// For requests and chats, whose members keep their order. Its parse() keeps to JsonLimits().
using Field = JsonNode<nlohmann::ordered_json>;

struct JsonLimits {
  size_t depth = 64;
  size_t values = 2'000'000;
  // Ordered members are found by searching, so an object of n takes n * n / 2 of these to read.
  size_t comparisons = 200'000'000;
};

// Throws if the text would go past a limit. Whether it is JSON at all is left to its parser.
void check_json_limits(std::string_view text, const JsonLimits& limits);

}  // namespace gannet
