#include "engine/text/grammar/matcher.h"

// The 8-bit library cannot hold a group that repeats a few thousand times.
#define PCRE2_CODE_UNIT_WIDTH 32
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::grammar {
namespace {

using Codes = std::vector<PCRE2_UCHAR>;
using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

constexpr size_t kWorkspaceInts = 1 << 20;

// It ends in a zero, which is no part of the text: PCRE2 takes no null pointer.
Codes decode(std::string_view text) {
  Codes codes;
  for (size_t at = 0; at < text.size(); at += utf8::decode(text, at).size) {
    codes.push_back(utf8::decode(text, at).code);
  }
  codes.push_back(0);
  return codes;
}

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  const int size = pcre2_get_error_message(error, message.data(), message.size());
  return {message.begin(), message.begin() + std::max(size, 0)};
}

// What ECMAScript spells in a way that PCRE2 does not take. The hyphen in [\w-.] is itself, and \s
// takes all of Unicode's spaces.
std::string respelled(std::string_view pattern) {
  constexpr std::pair<std::string_view, std::string_view> kEscapes[] = {
      {"d-", "d\\-"},
      {"s-", "p{Xsp}\\-"},
      {"s", "p{Xsp}"},
      {"w-", "w\\-"},
      {"D-", "D\\-"},
      {"S-", "P{Xsp}\\-"},
      {"S", "P{Xsp}"},
      {"W-", "W\\-"},
      {"p{Letter}", "p{L}"},
      {"p{Uppercase_Letter}", "p{Lu}"},
      {"p{Lowercase_Letter}", "p{Ll}"},
      {"p{Mark}", "p{M}"},
      {"p{Number}", "p{N}"},
      {"p{Decimal_Number}", "p{Nd}"},
      {"p{Punctuation}", "p{P}"},
      {"p{Symbol}", "p{S}"},
      {"\\", "\\"}};
  std::string result;
  for (size_t at = 0; at < pattern.size();) {
    result += pattern[at];
    if (pattern[at++] != '\\') continue;
    const auto* escape = std::ranges::find_if(
        kEscapes, [&](const auto& known) { return pattern.substr(at).starts_with(known.first); });
    if (escape == std::end(kEscapes)) continue;
    result += escape->second;
    at += escape->first.size();
  }
  return result;
}

MatchData new_match_data() { return {pcre2_match_data_create(1, nullptr), pcre2_match_data_free}; }

}  // namespace

struct Matcher::Code {
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> compiled;
};

Matcher::Matcher(std::string_view pattern, Dialect dialect) {
  const std::unique_ptr<pcre2_compile_context, decltype(&pcre2_compile_context_free)> context(
      pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_ALT_BSUX);
  const uint32_t options = PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF |
                           (dialect == Dialect::Python ? PCRE2_UCP : PCRE2_DOLLAR_ENDONLY);
  const Codes codes = decode(respelled(pattern));
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* compiled =
      pcre2_compile(codes.data(), codes.size() - 1, options, &error, &offset, context.get());
  if (compiled == nullptr) fail("the pattern {:?} is malformed: {}", pattern, message_of(error));
  code_ = std::make_shared<Code>(Code{{compiled, pcre2_code_free}});
}

bool Matcher::finds_in(std::string_view text) const {
  const Codes codes = decode(text);
  const MatchData data = new_match_data();
  const pcre2_code* code = code_->compiled.get();
  int result = pcre2_match(code, codes.data(), codes.size() - 1, 0, 0, data.get(), nullptr);
  if (result < PCRE2_ERROR_NOMATCH) {  // Backtracking gave up. The other matcher does none.
    std::vector<int> workspace(kWorkspaceInts);
    result = pcre2_dfa_match(code, codes.data(), codes.size() - 1, 0, PCRE2_DFA_SHORTEST,
                             data.get(), nullptr, workspace.data(), workspace.size());
  }
  if (result < PCRE2_ERROR_NOMATCH) fail("a pattern cannot be checked: {}", message_of(result));
  return result >= 0;
}

Characters Matcher::members_of(std::string_view character_class) {
  const Matcher runs(std::string(character_class) + "++", Dialect::EcmaScript);
  Codes all(utf8::kLastCode + 1);
  std::iota(all.begin(), all.end(), 0);
  const MatchData data = new_match_data();
  const PCRE2_SIZE* span = pcre2_get_ovector_pointer(data.get());
  std::vector<Characters::Range> ranges;
  for (size_t at = 0; pcre2_match(runs.code_->compiled.get(), all.data(), all.size(), at,
                                  PCRE2_NOTEMPTY, data.get(), nullptr) >= 0;
       at = span[1]) {
    ranges.push_back({int32_t(span[0]), int32_t(span[1] - 1)});
  }
  return Characters(std::move(ranges));
}

}  // namespace gannet::grammar
