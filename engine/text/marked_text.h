#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gannet {

// Where a byte came from. Any byte from outside the chat template is quoted: it is never part of a
// control token. A sealed byte is quoted too, and no search for a delimiter finds one in it.
// Each mark from FirstSealed up is sealed, and stands for one message.
enum class Mark : uint32_t { Template, Quoted, FirstSealed };

// A string that knows where each of its bytes came from.
class MarkedText {
 public:
  struct Run {
    size_t start, end;
    Mark mark;
  };

  MarkedText() = default;
  MarkedText(std::string_view text, Mark mark) { append(text, mark); }
  explicit MarkedText(std::string_view text, bool quoted = false) { append(text, quoted); }

  const std::string& bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  // The runs of quoted bytes, in order: all of them, or those that overlap a part of the text.
  std::span<const Run> runs() const { return runs_; }
  std::span<const Run> runs(size_t start, size_t length) const;
  Mark mark_at(size_t at) const;
  bool any_quoted(size_t start = 0, size_t length = std::string::npos) const {
    return !runs(start, length).empty();
  }
  bool any_sealed(size_t start = 0, size_t length = std::string::npos) const;

  MarkedText& append(std::string_view text, Mark mark);
  MarkedText& append(std::string_view text, bool quoted = false) {
    return append(text, quoted ? Mark::Quoted : Mark::Template);
  }
  MarkedText& append(const MarkedText& other, size_t start = 0, size_t length = std::string::npos);

  MarkedText substr(size_t start, size_t length = std::string::npos) const {
    MarkedText part;
    part.append(*this, start, length);
    return part;
  }

 private:
  void add_run(const Run& run);

  std::string bytes_;
  std::vector<Run> runs_;  // None is empty, and the template's own bytes are in none.
};

}  // namespace gannet
