#include "app/terminal/output.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "app/exit_code.h"
#include "app/terminal/drawing/glyphs.h"
#include "app/terminal/signals.h"
#include "engine/ranks/job.h"
#include "engine/text/utf8.h"
#include "kernels/platform/environment.h"

namespace gannet::app {
namespace {

constexpr int32_t replacement_character = 0xFFFD;
constexpr int32_t control_pictures = 0x2400;
constexpr int32_t delete_picture = 0x2421;

std::atomic<bool> status_shown = false;

// Removes the first character of `text`, or one byte if that is not UTF-8.
int32_t take_character(std::string_view& text) {
  const utf8::Character first = utf8::decode(text, 0);
  text.remove_prefix(first.size);
  return first.code < 0 ? replacement_character : first.code;
}

bool may_be_terminal(Stream stream) {
  static const bool out = is_console(Stream::Out), err = is_console(Stream::Err);
  return stream == Stream::Out ? out : err;
}

bool has_colour(Stream stream) {
  using Colour = OutputSettings::Colour;
  const Colour colour = output_settings().colour;
  if (colour == Colour::Off || !takes_escapes(stream)) return false;
  return colour == Colour::On || environment_variable("NO_COLOR").empty();
}

std::string on_one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace

OutputSettings& output_settings() {
  static OutputSettings settings;
  return settings;
}

// mpirun gives each rank a pseudo-terminal, whether or not its own output goes to a file.
bool is_terminal(Stream stream) { return may_be_terminal(stream) && !ranks::has_other_ranks(); }

bool takes_escapes(Stream stream) { return is_terminal(stream) && console_takes_escapes(stream); }

int terminal_width(Stream stream) { return window_size(stream).columns; }
int terminal_height(Stream stream) { return window_size(stream).rows; }

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    int32_t character = take_character(text);
    if (character == '\r') continue;
    if (character < ' ' && character != '\n' && character != '\t') character += control_pictures;
    if (character == 0x7F) character = delete_picture;
    if (character >= 0x80 && character < 0xA0) character = replacement_character;
    shown += utf8::encode(character);
  }
  return shown;
}

int display_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += utf8proc_charwidth(take_character(text));
  return width;
}

std::string clip(std::string_view text, int columns) {
  std::string line = on_one_line(text);
  std::string_view rest = line;
  for (std::string_view after = rest; !after.empty(); rest = after) {
    columns -= utf8proc_charwidth(take_character(after));
    if (columns < 0) break;
  }
  line.resize(line.size() - rest.size());
  return line;
}

std::string styled(std::string_view text, Style style, Stream stream) {
  if (style == Style::Plain || !has_colour(stream)) return std::string(text);
  // For each bit of a style. These colours have a contrast of about 4 with both white and near
  // black, which a terminal's first sixteen, and its faint text, have not.
  constexpr std::array codes = {"1", "3", "4", "38;5;31", "38;5;133", "38;5;64", "38;5;244"};
  std::string list;
  for (size_t bit = 0; bit < codes.size(); ++bit) {
    if ((int(style) >> bit & 1) != 0) list += fmt::format(";{}", codes[bit]);
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", list.substr(1), text);
}

std::string move_cursor(int rows_up, int column) {
  return (rows_up > 0 ? fmt::format("\x1b[{}A", rows_up) : "") +
         fmt::format("\x1b[{}G", column + 1);
}

// The space matters: tmux takes an erase from the top left corner as a reason to scroll.
std::string erase_rows(int rows_up) { return move_cursor(rows_up, 0) + " \x1b[J\r"; }

void write_bytes(Stream stream, std::string_view bytes) {
  // A program that has been told to end must not wait for a terminal that takes nothing.
  while (!bytes.empty() && !DeferredTermination::is_pending()) {
    const std::error_code error = write_some(stream, bytes);
    if (!error || error == std::errc::interrupted) continue;
    if (error == std::errc::io_error && may_be_terminal(stream)) hang_up();
    if (stream == Stream::Err || DeferredTermination::is_pending()) return;
    if (error == std::errc::broken_pipe) throw QuietExit{ExitCode::Success};
    fail("cannot write the output: {}", error.message());
  }
}

void print(std::string_view text, Style style, Stream stream) {
  if (text.empty()) return;
  clear_status();
  if (!may_be_terminal(stream)) return write_bytes(stream, text);
  write_bytes(stream, styled(printable(text), style, stream));
}

void note(std::string_view line) {
  if (output_settings().quiet) return;
  if (!takes_escapes(Stream::Err)) return print(printable(line) + "\n", Style::Dim, Stream::Err);
  print_rows(wrap(to_glyphs(printable(line)), terminal_width(Stream::Err)), Style::Dim,
             Stream::Err);
}

void print_error(std::string_view message) {
  print("gannet: " + on_one_line(message) + "\n", Style::Plain, Stream::Err);
}

void show_status(std::string_view line) {
  if (output_settings().quiet || !takes_escapes(Stream::Err)) return;
  write_bytes(Stream::Err, "\r" + clip(line, terminal_width(Stream::Err) - 1) + "\x1b[K");
  status_shown = true;
}

void clear_status() {
  if (status_shown.exchange(false)) write_bytes(Stream::Err, "\r\x1b[K");
}

}  // namespace gannet::app
