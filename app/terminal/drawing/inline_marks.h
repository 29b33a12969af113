#pragma once

#include "app/terminal/drawing/glyphs.h"

namespace gannet::app {

// Turns the emphasis, code and links in a line of Markdown into styles, on top of `base`. HTML
// stays text, and so do marks that are never closed.
Glyphs read_inline_marks(std::string_view line, Style base = Style::Plain);

// For a line that is still being written: closes its bold text or code, so that no mark flashes up.
std::string with_marks_closed(std::string line);

}  // namespace gannet::app
