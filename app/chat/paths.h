// Paths as they are typed in a chat, where no shell expands them.
#pragma once

#include <string>
#include <vector>

namespace gannet::app {

std::string typed_path(std::string text);  // Drops enclosing quotes, and expands "~/".
std::vector<std::string> complete_path(const std::string& start);
// The files that match a shell pattern, in order. "**/" stands for any folders that are not hidden.
std::vector<std::string> matching_files(const std::string& pattern);

}  // namespace gannet::app
