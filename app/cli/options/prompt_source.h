#pragma once

#include <optional>
#include <string>

#include "app/cli/flags.h"

namespace gannet::app {

// Text from -p, -f or -bf, and from standard input.
struct PromptSource {
  // When standard input is part of the prompt. A terminal never is.
  enum class Input { Never, IfNothingElse, IfNoFile, Always };

  struct File {
    std::string path;
    bool is_binary = false;  // It is taken byte for byte.
  };

  std::optional<std::string> text;
  std::vector<File> files;
  bool binary = false;          // Every file is, and standard input too.
  std::optional<bool> escapes;  // Whether flags' backslashes are expanded; none if no flag says.

  bool given() const { return text || !files.empty(); }
  // Checks a flag's text, and expands its escapes if `escapes`, or else `by_default`, says so.
  std::string flag_text(const std::string& value, std::string_view flag,
                        bool by_default = false) const;
  // The text, the files and standard input, with a blank line between those that are not empty.
  std::string read(Input input) const;
};

// Whether standard input is a pipe or a file. Under mpirun even a terminal looks like a pipe, so
// there it counts only if it soon has bytes or ends.
bool stdin_is_redirected();
void refuse_late_stdin();  // Throws if it did not count for that reason, and has had text since.

void declare_prompt_flags(Flags& flags, PromptSource& source);

}  // namespace gannet::app
