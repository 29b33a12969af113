#pragma once

#include <string_view>

namespace gannet::app {

// As in ollama, a message between these may have several lines.
inline constexpr std::string_view triple_quotes = R"(""")";
std::string_view from_opening_quotes(std::string_view text);  // Empty if it has none.
bool has_open_quotes(std::string_view text);

}  // namespace gannet::app
