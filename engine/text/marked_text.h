#pragma once

#include <string>
#include <string_view>

namespace gannet {

// A string that knows which of its bytes came from outside a chat template. Those are quoted: they
// are never part of a control token.
class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string_view text, bool quoted = false)
      : bytes_(text), marks_(text.size(), char(quoted)) {}

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  bool any_quoted(size_t start = 0, size_t length = std::string::npos) const {
    return std::string_view(marks_).substr(start, length).find(char(true)) != std::string::npos;
  }

  MarkedText& append(std::string_view text, bool quoted = false) {
    bytes_ += text;
    marks_.append(text.size(), char(quoted));
    return *this;
  }

  MarkedText& append(const MarkedText& other, size_t start = 0, size_t length = std::string::npos) {
    bytes_.append(other.bytes_, start, length);
    marks_.append(other.marks_, start, length);
    return *this;
  }

  MarkedText substr(size_t start, size_t length = std::string::npos) const {
    MarkedText part;
    part.append(*this, start, length);
    return part;
  }

 private:
  std::string bytes_;
  std::string marks_;  // 1 for each quoted byte, 0 for the others.
};

}  // namespace gannet
