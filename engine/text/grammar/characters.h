#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace gannet::grammar {

// A set of Unicode code points.
class Characters {
 public:
  struct Range {
    int32_t first, last;

    auto operator<=>(const Range&) const = default;  // NOLINT(modernize-use-nullptr)
  };

  Characters() = default;
  explicit Characters(std::vector<Range> ranges);  // In any order; they may overlap.

  const std::vector<Range>& ranges() const { return ranges_; }  // In order, and apart.
  bool contains(int32_t code) const;
  Characters complement() const;
  Characters without(const Characters& other) const;

 private:
  std::vector<Range> ranges_;
};

}  // namespace gannet::grammar
