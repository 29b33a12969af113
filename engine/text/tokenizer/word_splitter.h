#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace gannet {

// Cuts text at both ends of every match of a PCRE2 pattern. No byte is lost: the text between two
// matches is a word too, and so is each byte that is not UTF-8.
class WordSplitter {
 public:
  explicit WordSplitter(std::string_view pattern);

  std::vector<std::string_view> split(const std::vector<std::string_view>& texts) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace gannet
