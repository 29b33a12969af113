#include "engine/text/tokenizer/word_splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdint>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

PCRE2_SPTR units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

size_t valid_prefix_size(std::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    const utf8::Character character = utf8::decode(text, at);
    if (character.code == utf8::kInvalid) break;
    at += character.size;
  }
  return at;
}

class Matcher {
 public:
  explicit Matcher(const pcre2_code* code) : code_(code) {
    // The patterns take linear time, but a long enough run of spaces would pass the default limit.
    pcre2_set_match_limit(context_.get(), UINT32_MAX);
  }

  void split(std::string_view valid_text, std::vector<std::string_view>& words) {
    size_t at = 0;
    while (at < valid_text.size()) {
      const int status = pcre2_match(code_, units(valid_text), valid_text.size(), at,
                                     PCRE2_NO_UTF_CHECK, match_.get(), context_.get());
      if (status == PCRE2_ERROR_NOMATCH) {
        words.push_back(valid_text.substr(at));
        return;
      }
      if (status < 0) fail("cannot split the text into words: PCRE2 error {}", status);
      const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(match_.get());
      if (ends[0] > at) words.push_back(valid_text.substr(at, ends[0] - at));
      words.push_back(valid_text.substr(ends[0], ends[1] - ends[0]));
      at = ends[1];
    }
  }

 private:
  template <typename T>
  using Owned = std::unique_ptr<T, void (*)(T*)>;

  const pcre2_code* code_;
  Owned<pcre2_match_data> match_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  Owned<pcre2_match_context> context_{pcre2_match_context_create(nullptr),
                                      pcre2_match_context_free};
};

}  // namespace

WordSplitter::WordSplitter(std::string_view pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(units(pattern), pattern.size(), PCRE2_UTF, &error, &offset, nullptr);
  if (code == nullptr) fail("cannot compile the tokenizer's pattern: PCRE2 error {}", error);
  code_.reset(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where this fails, PCRE2 interprets the pattern.
}

std::vector<std::string_view> WordSplitter::split(
    const std::vector<std::string_view>& texts) const {
  Matcher matcher(static_cast<const pcre2_code*>(code_.get()));
  std::vector<std::string_view> words;
  for (std::string_view text : texts) {
    while (!text.empty()) {
      const size_t valid = valid_prefix_size(text);
      matcher.split(text.substr(0, valid), words);
      if (valid == text.size()) break;
      words.push_back(text.substr(valid, 1));
      text.remove_prefix(valid + 1);
    }
  }
  return words;
}

}  // namespace gannet
