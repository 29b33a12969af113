#include "app/terminal/drawing/inline_marks.h"

#include <md4c.h>

#include <algorithm>
#include <cctype>

namespace gannet::app {
namespace {

// With a word in front, md4c takes any line for a paragraph.
constexpr std::string_view lead = "x ";

class Reader {
 public:
  explicit Reader(Style base) : spans_{{base}} {}

  Glyphs glyphs;

  void enter(MD_SPANTYPE type, const void* detail) {
    Span span{spans_.back().style, type, glyphs.size()};
    if (type == MD_SPAN_A || type == MD_SPAN_IMG) {
      const MD_ATTRIBUTE& address = type == MD_SPAN_A
                                        ? static_cast<const MD_SPAN_A_DETAIL*>(detail)->href
                                        : static_cast<const MD_SPAN_IMG_DETAIL*>(detail)->src;
      span.style = span.style | Style::Underlined;
      span.address.assign(address.text, address.size);
    } else if (type == MD_SPAN_CODE) {
      span.style = span.style | Style::Cyan;
    } else if (type == MD_SPAN_U && spans_.back().type == MD_SPAN_U) {  // As in __init__.
      span.style = spans_.back().style = spans_[spans_.size() - 2].style;
      span.kept_mark = "__";
    } else if (type != MD_SPAN_U && follows_operand()) {  // As in 2*3*4.
      span.kept_mark = type == MD_SPAN_STRONG ? "**" : "*";
    } else {
      span.style = span.style | (type == MD_SPAN_STRONG ? Style::Bold : Style::Italic);
    }
    spans_.push_back(std::move(span));
    add(spans_.back().kept_mark);
  }

  void leave() {
    add(spans_.back().kept_mark);
    const Span span = std::move(spans_.back());
    spans_.pop_back();
    std::string text;
    for (size_t i = span.start; i < glyphs.size(); ++i) text += glyphs[i].bytes;
    if (span.address.empty() || span.address == text) return;
    glyphs += to_glyphs(" (" + span.address + ")", Style::Dim);
  }

  void add(std::string_view text) { glyphs += to_glyphs(text, spans_.back().style); }

 private:
  struct Span {
    Style style;
    MD_SPANTYPE type = MD_SPAN_EM;
    size_t start = 0;
    std::string_view kept_mark;  // One that is shown, since it was not meant as emphasis.
    std::string address;
  };

  bool follows_operand() const {
    const unsigned char last = glyphs.back().bytes[0];
    return last == ')' || (last < 0x80 && std::isalnum(last) != 0);
  }

  std::vector<Span> spans_;
};

}  // namespace

Glyphs read_inline_marks(std::string_view line, Style base) {
  const auto pass = [](MD_BLOCKTYPE, void*, void*) { return 0; };
  const MD_PARSER parser{.flags = MD_FLAG_NOHTML | MD_FLAG_UNDERLINE,
                         .enter_block = pass,
                         .leave_block = pass,
                         .enter_span =
                             [](MD_SPANTYPE type, void* detail, void* reader) {
                               static_cast<Reader*>(reader)->enter(type, detail);
                               return 0;
                             },
                         .leave_span =
                             [](MD_SPANTYPE, void*, void* reader) {
                               static_cast<Reader*>(reader)->leave();
                               return 0;
                             },
                         .text =
                             [](MD_TEXTTYPE, const MD_CHAR* text, MD_SIZE size, void* reader) {
                               static_cast<Reader*>(reader)->add({text, size});
                               return 0;
                             }};
  Reader reader(base);
  const std::string paragraph = std::string(lead).append(line);
  md_parse(paragraph.data(), MD_SIZE(paragraph.size()), &parser, &reader);
  Glyphs& glyphs = reader.glyphs;
  glyphs.erase(glyphs.begin(), glyphs.begin() + std::min(std::ssize(lead), std::ssize(glyphs)));
  return std::move(glyphs);
}

std::string with_marks_closed(std::string line) {
  line.erase(line.find_last_not_of(" *`") + 1);  // The next byte decides what these mean.
  int bold_marks = 0;
  for (size_t at = 0; (at = line.find("**", at)) != line.npos; at += 2) ++bold_marks;
  if (std::ranges::count(line, '`') % 2 == 1) line += '`';
  return bold_marks % 2 == 1 ? line + "**" : line;
}

}  // namespace gannet::app
