#include "engine/text/tokenizer/tags.h"

#include <algorithm>

namespace gannet {
namespace {

// Gemma and others have tokens for these because web pages are full of them.
constexpr std::string_view kHtmlElements[] = {
    "a",  "b",      "bbox",   "blockquote", "body", "br",    "caption", "code", "div",
    "em", "footer", "h1",     "h2",         "h3",   "h4",    "h5",      "h6",   "head",
    "hr", "html",   "i",      "iframe",     "img",  "li",    "ol",      "p",    "pre",
    "s",  "span",   "strong", "sub",        "sup",  "table", "tbody",   "td",   "tfoot",
    "th", "thead",  "tr",     "u",          "ul"};

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

std::string_view trim(std::string_view text, std::string_view bytes) {
  text.remove_prefix(std::min(text.find_first_not_of(bytes), text.size()));
  return text.substr(0, text.find_last_not_of(bytes) + 1);
}

}  // namespace

bool is_shaped_like_a_tag(std::string_view spelling) {
  const std::string_view text = trim(spelling, " \n\u2581");
  const bool angled = text.starts_with('<') && text.ends_with('>');
  if (!angled && !(text.starts_with('[') && text.ends_with(']'))) return false;
  const std::string_view name = text.substr(1, text.size() - 2);
  if (angled && std::ranges::count(kHtmlElements, trim(name, "/")) > 0) return false;
  // Operators such as <=> and <|> have no name, but Gemma's <|"|> is a tag.
  return std::ranges::any_of(name, [](char c) { return is_letter(c) || (c & 0x80) != 0; }) ||
         (name.size() > 2 && name.starts_with('|') && name.ends_with('|'));
}

bool may_be_a_tag(std::string_view spelling) {
  const std::string_view text = trim(spelling, " \n");
  return std::ranges::any_of(text, is_letter) && !std::ranges::all_of(text, is_letter);
}

}  // namespace gannet
