#include "app/options/prompt_source.h"

#include <poll.h>
#include <unistd.h>

#include "app/cli/values.h"
#include "app/input.h"
#include "app/terminal/output.h"

namespace gannet::app {
namespace {

// A caller that leaves its pipe open would otherwise see a hang with no cause.
void explain_a_long_wait() {
  constexpr int patience_ms = 3000;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, patience_ms) == 0) {
    note("Waiting for standard input. To go without it, add </dev/null.");
  }
}

}  // namespace

std::string PromptSource::flag_text(const std::string& value, std::string_view flag) const {
  const std::string clean = clean_text(value, flag);
  return escapes ? expand_escapes(clean) : clean;
}

std::string PromptSource::read(bool piped) const {
  const std::string head = text ? flag_text(*text, "--prompt") : "";
  std::string body;
  if (file || (piped && !stdin_is_terminal())) {
    if (!file) explain_a_long_wait();
    const std::string path = file.value_or("-");
    body = binary ? read_bytes(path) : read_text(path);
  }
  return head.empty() || body.empty() ? head + body : head + "\n\n" + body;
}

void declare_prompt_flags(Flags& flags, PromptSource& source) {
  const auto store_file = [&source](bool binary) {
    return [&source, binary](const std::string& path) {
      if (source.file) fail("one file is read: join several with cat");
      source.file = path;
      source.binary = binary;
    };
  };
  flags.group("Prompt");
  flags.add("-p --prompt TEXT", "The text", [&](const std::string& text) { source.text = text; });
  flags.add("-f --file FILE", "A UTF-8 file, after any -p; - for stdin", store_file(source.binary));
  flags.add("-bf --binary-file FILE", "A file, byte for byte", store_file(true));
  flags.add("--no-escape", R"(Do not expand \n, \t and the like in flags' text)",
            assign(source.escapes, false));
  flags.add("-e --escape", "", assign(source.escapes, true)).group = "";
}

}  // namespace gannet::app
