// The terminal and the desktop, as the operating system offers them. The folders posix/ and
// windows/ each define this, signals.h and line_editor.h.
#pragma once

#include <string>
#include <string_view>
#include <system_error>

namespace gannet::app {

enum class Stream { In = 0, Out = 1, Err = 2 };  // The values are file descriptors.

bool is_console(Stream stream);
bool console_takes_escapes(Stream stream);

struct WindowSize {
  int columns = 80;
  int rows = 24;
};
WindowSize window_size(Stream stream);

// Writes some of the bytes, and removes those from the view.
std::error_code write_some(Stream stream, std::string_view& bytes);

bool copy_to_desktop(const std::string& text);  // False if there is none, or it has no clipboard.
// Opens the file in the user's editor, and returns whether that ended well.
bool run_editor(const std::string& path);

}  // namespace gannet::app
