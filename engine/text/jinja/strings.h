#pragma once

// Python's string operations. Each keeps its input's marks, and is charged to the Budget.

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

enum class Ends { Left, Right, Both };
// Title starts a word after any character with no case, as Python does. Words starts one after
// white space, a hyphen or an opening bracket, as Jinja's filter does.
enum class Case { Lower, Upper, Capitalized, Title, Words };

void append(MarkedText& out, const MarkedText& text);
void append(MarkedText& out, std::string_view text, Mark mark = Mark::Template);
size_t price_of(const MarkedText& text);  // Of a copy, in the Budget's bytes.

// The byte offset of each character, and then the text's size.
std::vector<uint32_t> character_starts(std::string_view text);
size_t count_visible(std::string_view text);  // The characters that are not white space.

// A delimiter is text of the template's own that starts with a sign and has more after it, as
// "</think>" and "### Input" do. No search or comparison finds one in sealed bytes, so what a user
// writes is not taken for the template's structure.
bool is_delimiter(const MarkedText& text);
size_t find_part(const MarkedText& text, const MarkedText& part);  // npos if absent.
bool has_part_at(const MarkedText& text, size_t at, const MarkedText& part);

std::string_view strip_spaces(std::string_view text, Ends ends);
// `characters` and `separator` mean white space if they are not given; a negative limit means none.
MarkedText strip(const MarkedText& text, const Value& characters, Ends ends);
List split(const MarkedText& text, const Value& separator, int64_t limit);
List split_from_right(const MarkedText& text, const Value& separator, int64_t limit);
List split_lines(const MarkedText& text);

MarkedText join(const List& items, const MarkedText& separator);
MarkedText replace(const MarkedText& text, const Value& old, const Value& with, int64_t limit);
MarkedText change_case(const MarkedText& text, Case to);
MarkedText escape_html(const MarkedText& text);

}  // namespace gannet::jinja
