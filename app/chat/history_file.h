// The typed lines, in libedit's format. Each change starts from the file as it is, under its lock,
// so chats that are open at once lose none of each other's lines.
#pragma once

#include <string>
#include <vector>

namespace gannet::app {

std::vector<std::string> read_history();  // The oldest line is first.
void add_to_history(const std::string& line);
// Removes the latest line that was sent as `message`, which may have files before the line.
void erase_from_history(const std::string& message);

}  // namespace gannet::app
