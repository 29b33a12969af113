// Reads the values of flags. Each parser throws an `Error` that says what it expects.
#pragma once

#include <climits>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "app/cli/flags.h"

namespace gannet::app {

std::vector<std::string> split(std::string_view text, char separator);  // Drops empty parts.

int64_t parse_integer(std::string_view text, int64_t least, int64_t most = INT_MAX);
double parse_real(std::string_view text, double least, double most);
bool parse_switch(std::string_view text);                                   // on, off, 1, 0...
std::string parse_choice(std::string_view text, std::string_view choices);  // "md|csv".
// "512", "1-4", "0-1024+256" or "128-1024*2". Both ends count.
std::vector<int> parse_range(std::string_view text, int least);

Setter store(std::string& target);
Setter store(int& target, int least);
Setter assign(bool& target, bool value);  // For a switch.

}  // namespace gannet::app
