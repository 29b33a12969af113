#include "app/cli/options/prompt_source.h"

#include <algorithm>

#include "app/cli/values.h"
#include "app/input.h"
#include "app/terminal/output.h"
#include "engine/ranks/job.h"
#include "engine/text/utf8.h"

namespace gannet::app {
namespace {

bool passed_over_stdin = false;  // Because it was silent.

// A caller that leaves its pipe open would otherwise see a hang with no cause.
void explain_a_long_wait() {
  if (!stdin_is_ready(3000)) note("Waiting for standard input. To go without it, add </dev/null.");
}

bool takes_stdin(const PromptSource& source, PromptSource::Input input) {
  using enum PromptSource::Input;
  const bool is_named = std::ranges::count(source.files, "-", &PromptSource::File::path) > 0;
  if (input == Never || is_named || stdin_is_terminal()) return false;
  if (!source.given()) return true;
  if (input == IfNothingElse || (input == IfNoFile && !source.files.empty())) return false;
  if (stdin_is_partly_read()) return false;
  if (stdin_is_redirected()) return true;
  passed_over_stdin = true;
  return false;
}

}  // namespace

bool stdin_is_redirected() {
  return !stdin_is_terminal() && (!ranks::has_other_ranks() || stdin_is_ready(1000));
}

void refuse_late_stdin() {
  while (passed_over_stdin && stdin_is_ready(0)) {
    const std::optional<std::string> line = read_input_line();
    if (!line) return;
    if (line->empty()) continue;  // Someone pressed Enter.
    fail("standard input came too late to be in the prompt; add -f - to wait for it");
  }
}

std::string PromptSource::flag_text(const std::string& value, std::string_view flag,
                                    bool by_default) const {
  const std::string clean = utf8::clean_text(value, flag);
  return escapes.value_or(by_default) ? expand_escapes(clean) : clean;
}

std::string PromptSource::read(Input input) const {
  std::string prompt = text ? flag_text(*text, "--prompt") : "";
  const auto append = [&](const File& file) {
    std::string part = binary || file.is_binary ? read_bytes(file.path) : read_text(file.path);
    const size_t size = part.size();
    if (size > 0) prompt = std::move(part.insert(0, prompt.empty() ? "" : prompt + "\n\n"));
    return size;
  };
  for (const File& file : files) append(file);
  if (!takes_stdin(*this, input)) return prompt;
  explain_a_long_wait();
  if (const size_t added = append({"-"}); added > 0 && given()) {
    note(fmt::format("Added {} bytes of standard input to the prompt.", added));
  }
  return prompt;
}

void declare_prompt_flags(Flags& flags, PromptSource& source) {
  const auto store_file = [&source](bool binary) {
    return [&source, binary](const std::string& path) { source.files.push_back({path, binary}); };
  };
  flags.group("Prompt");
  flags.add("-p --prompt TEXT", "The text", [&](const std::string& text) { source.text = text; });
  flags.add("-f --file FILE", "A UTF-8 file, after any -p; - for stdin; repeatable",
            store_file(false));
  flags.add("-bf --binary-file FILE", "A file, byte for byte", store_file(true));
  flags.add("-e --escape", R"(Expand \n, \t and the like in -p and -sys, as in -r)",
            [&](const std::string&) { source.escapes = true; });
  flags.add("--no-escape", "Expand them in no flag",
            [&](const std::string&) { source.escapes = false; });
}

}  // namespace gannet::app
