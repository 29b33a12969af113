// What the standard libraries of gannet's systems do not all have.
#pragma once

#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace gannet {

// The whole text as a decimal number, if it is one and `T` can hold it.
template <typename T>
std::optional<T> parse_number(std::string_view text) {
  T value{};
  if constexpr (std::is_floating_point_v<T>) {
    if (text.empty() || text[0] == '+' || text.find_first_of("xX \t\n\v\f\r") != text.npos)
      return {};
    const std::string ended(text);
    char* end = nullptr;
    errno = 0;
    value = T(std::strtod(ended.c_str(), &end));
    const bool fits = errno == 0 || (value != 0 && std::isfinite(value));
    return fits && end == ended.c_str() + ended.size() ? std::optional(value) : std::nullopt;
  } else {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                    : std::nullopt;
  }
}

// In the pattern, each * stands for any run of characters.
inline bool matches_stars(std::string_view text, std::string_view pattern) {
  const size_t first = pattern.find('*'), last = pattern.rfind('*');
  if (first == pattern.npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  size_t at = first;
  for (size_t star = first; star < last;) {
    const std::string_view part = pattern.substr(star + 1, pattern.find('*', star + 1) - star - 1);
    at = text.find(part, at);
    if (at == text.npos) return false;
    at += part.size();
    star += part.size() + 1;
  }
  return text.substr(at).ends_with(pattern.substr(last + 1));
}

}  // namespace gannet
