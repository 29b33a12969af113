// Everything that the program prints passes through here. Results go to stdout and all else to
// stderr. On a terminal, text is shown as text: see printable().
#pragma once

#include <string>
#include <string_view>

#include "app/terminal/console.h"

namespace gannet::app {

// Styles combine. A stream that is no terminal shows none.
enum class Style {
  Plain = 0,
  Bold = 1,
  Italic = 2,
  Underlined = 4,
  Cyan = 8,
  Magenta = 16,
  Green = 32,
  Dim = 64,  // It is grey, whatever other colour it has.
};

constexpr Style operator|(Style a, Style b) { return Style(int(a) | int(b)); }

struct OutputSettings {
  enum class Colour { Auto, On, Off };
  Colour colour = Colour::Auto;  // Auto: on a terminal, unless NO_COLOR is set.
  bool quiet = false;            // No notes and no progress.
};

OutputSettings& output_settings();

inline constexpr int tab_stop = 8;

bool is_terminal(Stream stream);
bool takes_escapes(Stream stream);   // It is a terminal, and not a dumb one.
int terminal_width(Stream stream);   // In columns.
int terminal_height(Stream stream);  // In rows.

// Shows control characters other than newline and tab as their pictures (U+241B for Escape), drops
// carriage returns, and replaces what is not UTF-8.
std::string printable(std::string_view text);
int display_width(std::string_view text);
std::string clip(std::string_view text, int columns);  // The start of a line, as far as it fits.

// Printable text within the escape sequences for its style, if the stream shows styles.
std::string styled(std::string_view text, Style style, Stream stream);

// Escape sequences. The second goes up to the start of a row, and erases all from there on.
std::string move_cursor(int rows_up, int column);
std::string erase_rows(int rows_up);

// These throw if stdout cannot be written: `QuietExit` if its reader has gone.
void print(std::string_view text, Style style = Style::Plain, Stream stream = Stream::Out);
void write_bytes(Stream stream, std::string_view bytes);  // For our own escape sequences.

void note(std::string_view line);
void print_error(std::string_view message);

// A line on stderr that the next one, or any other output, replaces. Only a terminal gets it.
void show_status(std::string_view line);
void clear_status();

}  // namespace gannet::app
