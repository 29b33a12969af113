// The typed lines, in libedit's format. Each change starts from the file as it is, under its lock,
// so chats that are open at once lose none of each other's lines. Windows has no such file.
#pragma once

#include <string>
#include <vector>

namespace gannet::app {

inline constexpr int history_size = 10'000;  // In lines.

std::vector<std::string> read_history();  // The oldest line is first.
void add_to_history(const std::string& line);
// Removes the latest line that was sent as `message`, which may have files before the line.
void erase_from_history(const std::string& message);

}  // namespace gannet::app
