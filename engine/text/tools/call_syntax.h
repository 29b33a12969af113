#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/text/tools/call_format.h"
#include "engine/text/tools/tools.h"

namespace gannet {

// The calls in `text`, which runs from an opener to a closer. They have no ids. It takes JSON's and
// Python's literals alike, and arguments in any order. Empty if the text is not all calls of
// `tools`.
std::vector<ToolCall> parse_calls(const CallFormat& format, std::span<const Tool> tools,
                                  std::string_view text);

}  // namespace gannet
