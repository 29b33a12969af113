#pragma once

#include <optional>
#include <string>

#include "app/cli/flags.h"

namespace gannet::app {

// Text from -p, -f or -bf.
struct PromptSource {
  std::optional<std::string> text;
  std::optional<std::string> file;
  bool binary = false;  // The file is taken byte for byte.
  bool escapes = true;

  bool given() const { return text || file; }
  // Checks a flag's text, and expands its escapes if that is on.
  std::string flag_text(const std::string& value, std::string_view flag) const;
  // The text, a blank line and the file. With `piped`, standard input stands in for a missing file
  // unless it is a terminal.
  std::string read(bool piped) const;
};

void declare_prompt_flags(Flags& flags, PromptSource& source);

}  // namespace gannet::app
