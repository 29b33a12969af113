#include "app/terminal/console.h"

#include <cstring>

#include "kernels/platform/environment.h"
#include "kernels/platform/windows/api.h"

namespace gannet::app {
namespace {

HANDLE handle_of(Stream stream) { return GetStdHandle(STD_INPUT_HANDLE - DWORD(stream)); }

}  // namespace

bool is_console(Stream stream) { return windows::is_console(handle_of(stream)); }

// It takes them once it is asked to. A shell sets the mode that it wants for itself.
bool console_takes_escapes(Stream stream) {
  DWORD mode = 0;
  GetConsoleMode(handle_of(stream), &mode);
  return environment_variable("TERM") != "dumb" &&
         ((mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0 ||
          SetConsoleMode(handle_of(stream), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0);
}

WindowSize window_size(Stream stream) {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(handle_of(stream), &screen) == 0) return {};
  const SMALL_RECT& window = screen.srWindow;
  return {window.Right - window.Left + 1, window.Bottom - window.Top + 1};
}

// A console gets UTF-16, whatever its code page. Files and pipes get the bytes as they are.
std::error_code write_some(Stream stream, std::string_view& bytes) {
  DWORD count = 0;
  BOOL succeeded = FALSE;
  if (is_console(stream)) {
    const std::wstring text = windows::to_utf16(bytes);
    succeeded = WriteConsoleW(handle_of(stream), text.data(), text.size(), &count, nullptr);
    count = bytes.size();
  } else {
    succeeded = WriteFile(handle_of(stream), bytes.data(), bytes.size(), &count, nullptr);
  }
  bytes.remove_prefix(count);
  if (succeeded != FALSE) return {};
  const DWORD error = GetLastError();
  if (error == ERROR_NO_DATA || error == ERROR_BROKEN_PIPE || error == ERROR_PIPE_NOT_CONNECTED) {
    return make_error_code(std::errc::broken_pipe);
  }
  return {int(error), std::system_category()};
}

bool copy_to_desktop(const std::string& text) {
  if (OpenClipboard(GetConsoleWindow()) == 0) return false;
  const std::wstring wide = windows::to_utf16(text);
  const size_t bytes = (wide.size() + 1) * sizeof(wchar_t);
  HGLOBAL memory = GlobalAlloc(GMEM_MOVEABLE, bytes);
  if (memory != nullptr) {
    std::memcpy(GlobalLock(memory), wide.c_str(), bytes);
    GlobalUnlock(memory);
  }
  const bool is_taken = memory != nullptr && EmptyClipboard() != 0 &&
                        SetClipboardData(CF_UNICODETEXT, memory) != nullptr;
  if (!is_taken) GlobalFree(memory);
  CloseClipboard();
  return is_taken;
}

// The shell splits the editor's own arguments. The path reaches it only as a variable's value.
bool run_editor(const std::string& path) {
  std::string editor = environment_variable("VISUAL");
  if (editor.empty()) editor = environment_variable("EDITOR");
  if (editor.empty()) editor = "start /wait notepad";
  _putenv_s("GANNET_MESSAGE", path.c_str());
  return std::system(('"' + editor + R"( "%GANNET_MESSAGE%"")").c_str()) == 0;
}

}  // namespace gannet::app
