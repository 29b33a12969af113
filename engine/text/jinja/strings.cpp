#include "engine/text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/operators.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_space(int32_t code) {
  if (code < 0x100) {
    return (code >= '\t' && code <= '\r') || (code >= 0x1C && code <= ' ') || code == 0x85 ||
           code == 0xA0;
  }
  const auto category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

bool is_line_break(int32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

bool parts_words(int32_t code) {
  return is_space(code) || std::u32string_view(U"-({[<").find(char32_t(code)) != kNowhere;
}

// The offset of the first character from `at` on whose code fails `test`.
template <typename Test>
size_t skip(std::string_view text, size_t at, Test test) {
  while (at < text.size()) {
    Budget::spend(1);
    const utf8::Character character = utf8::decode(text, at);
    if (!test(character.code)) break;
    at += character.size;
  }
  return at;
}

template <typename Test>
std::string_view strip_if(std::string_view text, Ends ends, Test test) {
  if (ends != Ends::Right) text.remove_prefix(skip(text, 0, test));
  while (ends != Ends::Left && !text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && text.size() - last < 4 && (text[last] & 0xC0) == 0x80) --last;
    if (skip(text, last, test) != text.size()) break;
    text = text.substr(0, last);
  }
  return text;
}

List split_at_spaces(const MarkedText& text, int64_t limit) {
  List parts;
  for (size_t at = 0; (at = skip(text.bytes(), at, is_space)) < text.size();) {
    const size_t end =
        std::ssize(parts) == limit ? text.size() : skip(text.bytes(), at, std::not_fn(is_space));
    parts.emplace_back(text.substr(at, end - at));
    at = end;
  }
  return parts;
}

size_t find_bytes(std::string_view text, std::string_view part, size_t from = 0) {
  // A plain search may compare the whole of a long part at every place. Boyer and Moore's does not.
  constexpr size_t longest_plain = 32;
  size_t at = kNowhere;
  if (part.size() <= longest_plain) {
    at = text.find(part, from);
  } else if (const auto found = std::search(text.begin() + from, text.end(),
                                            std::boyer_moore_searcher(part.begin(), part.end()));
             found != text.end()) {
    at = found - text.begin();
  }
  Budget::spend(std::min(at, text.size()) - from + part.size());
  return at;
}

size_t search(const MarkedText& text, std::string_view part, bool skips_sealed, size_t from) {
  size_t at = find_bytes(text.bytes(), part, from);
  while (at != kNowhere && skips_sealed && text.any_sealed(at, part.size())) {
    at = find_bytes(text.bytes(), part, at + 1);
  }
  return at;
}

List split_at(const MarkedText& text, std::string_view separator, bool skips_sealed,
              int64_t limit) {
  if (separator.empty()) fail("cannot split at an empty separator");
  List parts;
  for (size_t at = 0;;) {
    const size_t end =
        std::ssize(parts) == limit ? kNowhere : search(text, separator, skips_sealed, at);
    parts.emplace_back(text.substr(at, end - at));
    if (end == kNowhere) return parts;
    at = end + separator.size();
  }
}

MarkedText reversed(const MarkedText& text) { return slice(text, {}, {}, int64_t(-1)).string(); }

}  // namespace

size_t price_of(const MarkedText& text) {
  return 2 * (text.size() + text.runs().size_bytes());  // Growing may leave half of it unused.
}

void append(MarkedText& out, const MarkedText& text) {
  Budget::spend(1 + price_of(text));
  out.append(text);
}

void append(MarkedText& out, std::string_view text, Mark mark) {
  const size_t runs = out.runs().size_bytes();
  Budget::spend(1 + 2 * text.size());
  out.append(text, mark);
  Budget::spend(2 * (out.runs().size_bytes() - runs));
}

std::vector<uint32_t> character_starts(std::string_view text) {
  Budget::spend(text.size(), sizeof(uint32_t));
  std::vector<uint32_t> starts = {0};
  while (starts.back() < text.size()) {
    starts.push_back(starts.back() + uint32_t(utf8::decode(text, starts.back()).size));
  }
  return starts;
}

size_t count_visible(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = utf8::decode(text, at);
    count += size_t(!is_space(code));
    at += size;
  }
  return count;
}

bool is_delimiter(const MarkedText& text) {
  const std::string_view bytes = strip_spaces(text.bytes(), Ends::Both);
  if (bytes.empty() || text.any_quoted()) return false;
  const auto [code, size] = utf8::decode(bytes, 0);
  if (code == utf8::kInvalid || size == bytes.size()) return false;
  const char group = *utf8proc_category_string(code);
  return group == 'P' || group == 'S';  // Punctuation or a symbol.
}

size_t find_part(const MarkedText& text, const MarkedText& part) {
  return search(text, part.bytes(), is_delimiter(part), 0);
}

bool has_part_at(const MarkedText& text, size_t at, const MarkedText& part) {
  Budget::spend(part.size());
  return at <= text.size() && text.bytes().compare(at, part.size(), part.bytes()) == 0 &&
         !(text.any_sealed(at, part.size()) && is_delimiter(part));
}

std::string_view strip_spaces(std::string_view text, Ends ends) {
  return strip_if(text, ends, is_space);
}

MarkedText strip(const MarkedText& text, const Value& characters, Ends ends) {
  const std::string_view kept = strip_if(text.bytes(), ends, [&](int32_t code) {
    if (!characters.is_given()) return is_space(code);
    return code != utf8::kInvalid &&
           find_bytes(characters.string().bytes(), utf8::encode(code)) != kNowhere;
  });
  return text.substr(size_t(kept.data() - text.bytes().data()), kept.size());
}

List split(const MarkedText& text, const Value& separator, int64_t limit) {
  if (!separator.is_given()) return split_at_spaces(text, limit);
  return split_at(text, separator.string().bytes(), is_delimiter(separator.string()), limit);
}

List split_from_right(const MarkedText& text, const Value& separator, int64_t limit) {
  List parts = separator.is_given() ? split_at(reversed(text), reversed(separator.string()).bytes(),
                                               is_delimiter(separator.string()), limit)
                                    : split_at_spaces(reversed(text), limit);
  std::ranges::reverse(parts);
  for (Value& part : parts) part = reversed(part.string());
  return parts;
}

List split_lines(const MarkedText& text) {
  const std::string_view bytes = text.bytes();
  List lines;
  for (size_t at = 0; at < bytes.size();) {
    const size_t end = skip(bytes, at, std::not_fn(is_line_break));
    lines.emplace_back(text.substr(at, end - at));
    if (end == bytes.size()) break;
    at = end + (bytes.substr(end, 2) == "\r\n" ? 2 : utf8::decode(bytes, end).size);
  }
  return lines;
}

MarkedText join(const List& items, const MarkedText& separator) {
  MarkedText out;
  for (const Value& item : items) {
    if (&item != items.data()) append(out, separator);
    print(item, out);
  }
  return out;
}

MarkedText replace(const MarkedText& text, const Value& old, const Value& with, int64_t limit) {
  if (old.string().empty()) fail("replacing an empty string is not supported");
  return join(split(text, old, limit), with.string());
}

MarkedText change_case(const MarkedText& text, Case to) {
  MarkedText out;
  bool starts_word = true;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = utf8::decode(text.bytes(), at);
    if (code == utf8::kInvalid) {
      append(out, text.substr(at, size));
    } else {
      const bool upper = to == Case::Upper || (to != Case::Lower && starts_word);
      const int32_t changed = upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
      append(out, utf8::encode(changed), text.mark_at(at));
      starts_word = to == Case::Title ? utf8proc_toupper(code) == utf8proc_tolower(code)
                                      : to == Case::Words && parts_words(code);
    }
    at += size;
  }
  return out;
}

MarkedText escape_html(const MarkedText& text) {
  constexpr std::string_view kSigns = "&<>'\"";
  constexpr std::string_view kEscapes[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  MarkedText out;
  for (size_t at = 0; at < text.size(); ++at) {
    const std::string_view byte = std::string_view(text.bytes()).substr(at, 1);
    const size_t sign = kSigns.find(byte);
    append(out, sign == kNowhere ? byte : kEscapes[sign], text.mark_at(at));
  }
  return out;
}

}  // namespace gannet::jinja
