#pragma once

#include <memory>
#include <string_view>

#include "engine/text/grammar/characters.h"

namespace gannet::grammar {

// A schema's regular expression, run by PCRE2.
class Matcher {
 public:
  // In Python's, \w and \d reach beyond ASCII, and $ also matches before a last line feed.
  enum class Dialect { EcmaScript, Python };

  Matcher(std::string_view pattern, Dialect dialect);  // Throws if it is malformed.

  bool finds_in(std::string_view text) const;  // Throws if it takes too long to tell.

  // The characters that a class such as \p{Lu} matches. Throws if it is malformed.
  static Characters members_of(std::string_view character_class);

 private:
  struct Code;
  std::shared_ptr<const Code> code_;
};

}  // namespace gannet::grammar
