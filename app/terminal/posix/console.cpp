#include "app/terminal/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "kernels/platform/environment.h"

namespace gannet::app {
namespace {

struct Helper {
  const char* desktop_variable;
  const char* command;
};

// Each may stay behind to serve the text, so it must not hold the terminal.
constexpr Helper helpers[] = {
#ifdef __APPLE__
    {"TERM_PROGRAM", "exec >/dev/null 2>&1; LC_CTYPE=UTF-8 pbcopy"},
#endif
    {"WAYLAND_DISPLAY", "exec >/dev/null 2>&1; wl-copy"},
    {"DISPLAY", "exec >/dev/null 2>&1; xclip -selection clipboard || xsel --clipboard --input"},
};

}  // namespace

bool is_console(Stream stream) { return isatty(int(stream)) != 0; }

bool console_takes_escapes(Stream /*stream*/) { return environment_variable("TERM") != "dumb"; }

WindowSize window_size(Stream stream) {
  WindowSize size;
  winsize told{};
  ioctl(int(stream), TIOCGWINSZ, &told);
  if (told.ws_col > 0) size.columns = told.ws_col;
  if (told.ws_row > 0) size.rows = told.ws_row;
  return size;
}

std::error_code write_some(Stream stream, std::string_view& bytes) {
  const ssize_t count = write(int(stream), bytes.data(), bytes.size());
  if (count < 0) return {errno, std::generic_category()};
  bytes.remove_prefix(count);
  return {};
}

bool copy_to_desktop(const std::string& text) {
  for (const Helper& helper : helpers) {
    std::FILE* pipe = std::getenv(helper.desktop_variable) ? popen(helper.command, "w") : nullptr;
    if (pipe == nullptr) continue;
    const bool took_all = std::fwrite(text.data(), 1, text.size(), pipe) == text.size();
    if (pclose(pipe) == 0 && took_all) return true;
  }
  return false;
}

// The shell splits the editor's own arguments. The path reaches it only as a variable's value.
bool run_editor(const std::string& path) {
  setenv("GANNET_MESSAGE", path.c_str(), 1);
  return std::system(R"(${VISUAL:-${EDITOR:-vi}} "$GANNET_MESSAGE")") == 0;
}

}  // namespace gannet::app
