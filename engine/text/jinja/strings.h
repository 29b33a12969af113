#pragma once

// Python's string operations. Each keeps its input's marks, and is charged to the Budget.

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"

namespace gannet::jinja {

enum class Ends { Left, Right, Both };
enum class Case { Lower, Upper, Capitalized, Title };

void append(MarkedText& out, const MarkedText& text);
void append(MarkedText& out, std::string_view text, bool quoted = false);

// The byte offset of each character, and then the text's size.
std::vector<uint32_t> character_starts(std::string_view text);
size_t find_part(std::string_view text, std::string_view part, size_t from = 0);  // npos if absent.

std::string_view strip_spaces(std::string_view text, Ends ends);
// `characters` and `separator` mean white space if they are not given; a negative limit means none.
MarkedText strip(const MarkedText& text, const Value& characters, Ends ends);
List split(const MarkedText& text, const Value& separator, int64_t limit);
List split_from_right(const MarkedText& text, const Value& separator, int64_t limit);
List split_lines(const MarkedText& text);

MarkedText join(const List& items, const MarkedText& separator);
MarkedText replace(const MarkedText& text, const Value& old, const Value& with, int64_t limit);
MarkedText change_case(const MarkedText& text, Case to);

}  // namespace gannet::jinja
