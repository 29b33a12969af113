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

namespace gannet::convert {

// A place in a JSON document. A getter throws if the value there is absent or of another type,
// naming the source and the place. Null counts as absent.
class Node {
 public:
  static Node parse(std::string_view text, std::string source);
  static Node read(const std::filesystem::path& path);
  static Node read_if_present(const std::filesystem::path& path);

  Node operator[](std::string_view key) const;  // Absent, unless this is an object with the key.
  explicit operator bool() const;               // Whether there is a value.
  // This node if it has a value or `other` has none, else `other`.
  Node otherwise(const Node& other) const { return *this || !other ? *this : other; }

  bool is_string() const;
  bool is_array() const;
  bool is(std::string_view text) const { return is_string() && string() == text; }

  const std::string& string() const;
  uint64_t natural() const;
  uint32_t count() const;  // From 1 to 2^24, so that a product of two does not overflow.
  double real() const;
  bool flag_or(bool absent) const;
  uint32_t count_or(uint32_t absent) const { return *this ? count() : absent; }
  double real_or(double absent) const { return *this ? real() : absent; }

  std::vector<Node> elements() const;  // None for an absent value.
  std::vector<std::pair<std::string_view, Node>> members() const;

  // Throws "SOURCE: PLACE cause".
  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    fail("{}: {} {}", source(), place_.empty() ? "the content" : place_,
         fmt::format(cause, std::forward<Args>(args)...));
  }

 private:
  struct Document;

  Node(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string place)
      : document_(std::move(document)), value_(value), place_(std::move(place)) {}

  const std::string& source() const;
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  // Never null.
  std::string place_;
};

}  // namespace gannet::convert
