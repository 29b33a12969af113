// Windows's own header, and what every user of it needs.
#pragma once

#define WIN32_LEAN_AND_MEAN
#ifndef NOMINMAX
#define NOMINMAX
#endif
#include <windows.h>

#include <string>
#include <string_view>
#include <system_error>

namespace gannet::windows {

// In the words that other systems use, where they have any.
inline std::string last_error() {
  const std::error_code error(int(GetLastError()), std::system_category());
  return error.default_error_condition().message();
}

inline std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), 0);
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), int(text.size()), wide.data(),
                                  int(wide.size())));
  return wide;
}

inline std::string to_utf8(std::wstring_view wide) {
  std::string text(3 * wide.size(), 0);
  text.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), int(wide.size()), text.data(),
                                  int(text.size()), nullptr, nullptr));
  return text;
}

inline bool is_console(HANDLE handle) {
  DWORD mode = 0;
  return GetConsoleMode(handle, &mode) != 0;
}

}  // namespace gannet::windows
