#include "engine/text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "engine/text/jinja/budget.h"
#include "engine/text/jinja/printing.h"
#include "engine/text/utf8.h"
#include "kernels/error.h"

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

MarkedText reversed(const MarkedText& text) {
  List characters = Value(text).items();
  std::ranges::reverse(characters);
  return join(characters, {});
}

}  // namespace

void append(MarkedText& out, const MarkedText& text) {
  Budget::spend(1 + 2 * text.size());
  out.append(text);
}

void append(MarkedText& out, std::string_view text, bool quoted) {
  Budget::spend(1 + 2 * text.size());
  out.append(text, quoted);
}

std::vector<uint32_t> character_starts(std::string_view text) {
  Budget::spend(text.size(), sizeof(uint32_t));
  std::vector<uint32_t> starts = {0};
  while (starts.back() < text.size()) {
    starts.push_back(starts.back() + uint32_t(utf8::decode(text, starts.back()).size));
  }
  return starts;
}

size_t find_part(std::string_view text, std::string_view part, size_t from) {
  // Unlike string_view::find, memmem takes linear time on any input.
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  const size_t at = found ? size_t(static_cast<const char*>(found) - text.data()) : kNowhere;
  Budget::spend(std::min(at, text.size()) - from + part.size());
  return at;
}

std::string_view strip_spaces(std::string_view text, Ends ends) {
  return strip_if(text, ends, is_space);
}

MarkedText strip(const MarkedText& text, const Value& characters, Ends ends) {
  const std::string_view kept = strip_if(text.bytes(), ends, [&](int32_t code) {
    if (!characters.is_given()) return is_space(code);
    return code != utf8::kInvalid &&
           find_part(characters.string().bytes(), utf8::encode(code)) != kNowhere;
  });
  return text.substr(size_t(kept.data() - text.bytes().data()), kept.size());
}

List split(const MarkedText& text, const Value& separator, int64_t limit) {
  if (!separator.is_given()) return split_at_spaces(text, limit);
  const std::string& mark = separator.string().bytes();
  if (mark.empty()) fail("cannot split at an empty separator");
  List parts;
  for (size_t at = 0;;) {
    const size_t end = std::ssize(parts) == limit ? kNowhere : find_part(text.bytes(), mark, at);
    parts.emplace_back(text.substr(at, end - at));
    if (end == kNowhere) return parts;
    at = end + mark.size();
  }
}

List split_from_right(const MarkedText& text, const Value& separator, int64_t limit) {
  const Value mark = separator.is_given() ? Value(reversed(separator.string())) : separator;
  List parts = split(reversed(text), mark, limit);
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
  bool follows_letter = false;
  for (size_t at = 0; at < text.size();) {
    const auto [code, size] = utf8::decode(text.bytes(), at);
    if (code == utf8::kInvalid) {
      append(out, text.substr(at, size));
    } else {
      const bool upper = to == Case::Upper || (to == Case::Capitalized && at == 0) ||
                         (to == Case::Title && !follows_letter);
      const int32_t changed = upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
      append(out, utf8::encode(changed), text.any_quoted(at, size));
      follows_letter = utf8proc_toupper(code) != utf8proc_tolower(code);
    }
    at += size;
  }
  return out;
}

}  // namespace gannet::jinja
