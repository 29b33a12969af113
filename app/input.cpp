#include "app/input.h"

#include <utility>

#include "app/terminal/console.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"
#include "kernels/platform/file.h"

namespace gannet::app {
namespace {

constexpr size_t largest_input = size_t(256) << 20;

std::string unread_input;  // What came after the last line that was asked for.

// Returns how many bytes it added, or none on a signal.
std::optional<size_t> read_more(const OpenFile& file, std::string& bytes) {
  char block[1 << 16];
  const std::optional<size_t> count = file.read(block);
  bytes.append(block, count.value_or(0));
  if (bytes.size() > largest_input)
    fail("{}: it is over {} MiB", file.subject(), largest_input >> 20);
  return count;
}

std::string read_all(const OpenFile& file, std::string bytes = "") {
  while (true) {
    const std::optional<size_t> count = read_more(file, bytes);
    if (!count) fail("{}: its reading was interrupted", file.subject());
    if (*count == 0) return bytes;
  }
}

}  // namespace

// It is asked once, since a terminal that has been closed says no.
bool stdin_is_terminal() {
  static const bool is_terminal = is_console(Stream::In);
  return is_terminal;
}

bool stdin_is_partly_read() {
  return OpenFile::standard_input().is_regular() && OpenFile::standard_input().position() > 0;
}

bool stdin_is_ready(int patience_ms) {
  return !unread_input.empty() || OpenFile::standard_input().wait_for_input(patience_ms);
}

std::string read_bytes(const std::string& path) {
  if (path == "-") return read_all(OpenFile::standard_input(), std::exchange(unread_input, {}));
  return read_all(OpenFile(path, OpenFile::Access{}));
}

std::string read_text(const std::string& path) {
  std::string text = utf8::clean_text(read_bytes(path), path == "-" ? "standard input" : path);
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

std::optional<std::string> read_input_line() {
  size_t end = unread_input.find('\n');
  while (end == std::string::npos) {
    const size_t searched = unread_input.size();
    const std::optional<size_t> count = read_more(OpenFile::standard_input(), unread_input);
    if (!count || unread_input.empty()) return std::nullopt;
    end = *count == 0 ? searched : unread_input.find('\n', searched);
  }
  std::string line = unread_input.substr(0, end);
  unread_input.erase(0, end + 1);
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
