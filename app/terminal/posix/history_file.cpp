#include "app/terminal/history_file.h"

#include <fmt/core.h>
#include <histedit.h>

#include <algorithm>
#include <memory>

#include "app/chat/state_folder.h"
#include "engine/files/atomic_file.h"

namespace gannet::app {
namespace {

using Lines = std::vector<std::string>;

constexpr FileKind history_file{"a history of typed lines", "_HiStOrY_V2_\n", true};

// libedit can write only to a named file, and not in one step. Its format has a line for each
// entry, with spaces, control characters and backslashes in octal.
std::string to_text(const Lines& lines) {
  std::string text(history_file.signature);
  for (const std::string& line : lines) {
    for (const unsigned char byte : line) {
      if (byte > ' ' && byte != '\\') {
        text += char(byte);
      } else {
        text += fmt::format("\\{:03o}", byte);
      }
    }
    text += '\n';
  }
  return text;
}

template <typename Change>
void change_history(const Change& change) {
  const std::filesystem::path path = history_path();
  if (holds_another_kind(path, history_file)) move_aside(path);
  AtomicFile file(path, history_file);
  Lines lines = read_history();
  change(lines);
  file.write(to_text(lines));
  file.commit();
}

}  // namespace

Lines read_history() {
  const std::unique_ptr<History, void (*)(History*)> list(history_init(), history_end);
  HistEvent event;
  history(list.get(), &event, H_SETSIZE, history_size);
  history(list.get(), &event, H_SETUNIQUE, 1);
  history(list.get(), &event, H_LOAD, history_path().c_str());
  Lines lines;
  for (int step = H_LAST; history(list.get(), &event, step) == 0; step = H_PREV) {
    lines.emplace_back(event.str);
  }
  return lines;
}

void add_to_history(const std::string& line) {
  change_history([&](Lines& lines) { lines.push_back(line); });
}

void erase_from_history(const std::string& message) {
  change_history([&](Lines& lines) {
    const auto latest = std::find_if(lines.rbegin(), lines.rend(), [&](const std::string& line) {
      return message == line || message.ends_with("\n\n" + line);
    });
    if (latest != lines.rend()) lines.erase(std::next(latest).base());
  });
}

}  // namespace gannet::app
