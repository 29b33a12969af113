// The one place where users' files and piped text are read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gannet::app {

bool stdin_is_terminal();
// Whether it is a file that another program has begun to read, as a shell's `while read` does.
bool stdin_is_partly_read();
bool stdin_is_ready(int patience_ms);  // It has bytes, or has ended, within that time.

// The path "-" is standard input.
std::string read_bytes(const std::string& path);
// As utf8::clean_text(), less one final newline.
std::string read_text(const std::string& path);
// The next line of standard input, without its end. None at the end of input, or on a signal.
std::optional<std::string> read_input_line();

std::string expand_escapes(std::string_view text);  // \n \r \t \' \" and \\ alone.

}  // namespace gannet::app
