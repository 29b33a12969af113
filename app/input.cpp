#include "app/input.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet::app {
namespace {

constexpr size_t largest_input = size_t(256) << 20;

std::string_view source_name(const std::string& path) {
  return path == "-" ? "standard input" : std::string_view(path);
}

std::string read_all(std::FILE* file, std::string_view name) {
  std::string bytes;
  char block[1 << 16];
  while (const size_t count = std::fread(block, 1, sizeof block, file)) {
    bytes.append(block, count);
    if (bytes.size() > largest_input) fail("{}: it is over {} MiB", name, largest_input >> 20);
  }
  if (std::ferror(file) != 0) fail("{}: {}", name, std::strerror(errno));
  return bytes;
}

}  // namespace

// It is asked once, since a terminal that has been closed says no.
bool stdin_is_terminal() {
  static const bool is_terminal = isatty(STDIN_FILENO) != 0;
  return is_terminal;
}

bool stdin_is_partly_read() { return lseek(STDIN_FILENO, 0, SEEK_CUR) > 0; }

bool stdin_is_ready(int patience_ms) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, patience_ms) != 0;
}

std::string read_bytes(const std::string& path) {
  if (path == "-") return read_all(stdin, source_name(path));
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) fail("{}: {}", path, std::strerror(errno));
  return read_all(file.get(), path);
}

std::string read_text(const std::string& path) {
  std::string text = utf8::clean_text(read_bytes(path), source_name(path));
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::optional<std::string> read_input_line() {
  std::string line;
  int c = 0;
  while ((c = std::getchar()) != EOF && c != '\n') line += char(c);
  if (c == EOF && (line.empty() || std::ferror(stdin) != 0)) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::string expand_escapes(std::string_view text) {
  constexpr std::string_view letters = "nrt'\"\\", meanings = "\n\r\t'\"\\";
  std::string expanded;
  for (size_t i = 0; i < text.size(); ++i) {
    const size_t escape =
        text[i] == '\\' && i + 1 < text.size() ? letters.find(text[i + 1]) : text.npos;
    expanded += escape == text.npos ? text[i] : meanings[escape];
    if (escape != text.npos) ++i;
  }
  return expanded;
}

}  // namespace gannet::app
