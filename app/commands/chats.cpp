#include <fmt/chrono.h>

#include <algorithm>

#include "app/chat/state_folder.h"
#include "app/cli/values.h"
#include "app/commands/commands.h"
#include "app/input.h"
#include "app/model_names.h"
#include "app/terminal/history_file.h"
#include "app/terminal/output.h"
#include "engine/chat/saved_chat.h"
#include "engine/text/utf8.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace {

struct Options {
  std::string words;
  std::vector<std::string> doomed;
};

std::optional<SavedChat> read_chat(const KeptChat& kept) try {
  return parse_saved_chat(read_text(kept.entry.string()), kept.entry.string());
} catch (const Error&) {
  return std::nullopt;
}

// The first line that has one of the words, if the chat has them all. With no words, its first
// line.
std::optional<std::string> line_about(const Transcript& transcript,
                                      const std::vector<std::string>& words) {
  std::optional<std::string> found;
  std::vector<std::string> missing = words;
  for (const Message& message : transcript.messages) {
    for (const std::string& line : split(message.content, '\n')) {
      const std::string lower = utf8::without_case(line);
      const auto is_here = [&](const std::string& word) { return lower.find(word) != lower.npos; };
      if ((std::erase_if(missing, is_here) > 0 || words.empty()) && !found) found = line;
      if (missing.empty()) return found;
    }
  }
  return words.empty() ? std::optional(std::string()) : std::nullopt;
}

ExitCode list(const std::string& search) {
  const std::vector<std::string> words = split(utf8::without_case(search), ' ');
  const ModelNames names;
  const int width = is_terminal(Stream::Out) ? terminal_width(Stream::Out) : 160;
  int count = 0;
  for (const KeptChat& kept : kept_chats()) {
    const std::optional<SavedChat> chat = read_chat(kept);
    const SavedChat& shown = chat ? *chat : SavedChat();
    const std::optional<std::string> line = line_about(shown.transcript, words);
    if (!line) continue;
    const auto written = std::chrono::time_point_cast<std::chrono::seconds>(
        std::chrono::file_clock::to_sys(kept.written));
    const auto turns = std::ranges::count(shown.transcript.messages, "user", &Message::role);
    print(kept.id, Style::Cyan);
    print(clip(fmt::format("  {:%Y-%m-%d %H:%M}  {} turn{}  {}",
                           local_time(std::chrono::system_clock::to_time_t(written)), turns,
                           turns == 1 ? "" : "s", names.name_of(shown.model)),
               width - int(kept.id.size())) +
              "\n",
          Style::Dim);
    print(clip("    " + (chat ? *line : "It cannot be read: " + kept.entry.string()), width) +
          "\n");
    ++count;
  }
  note(count > 0       ? "`gannet --resume ID` goes on with one."
       : words.empty() ? "No chat is kept."
                       : "No chat has all of those words.");
  return ExitCode::Success;
}

// No chat goes unless every id is known.
ExitCode remove(const std::vector<std::string>& ids) {
  std::vector<KeptChat> chats;
  chats.reserve(ids.size());
  for (const std::string& id : ids) chats.push_back(find_kept_chat(id));
  for (const KeptChat& kept : chats) {
    const SavedChat chat = read_chat(kept).value_or(SavedChat());
    for (const Message& message : chat.transcript.messages) {
      if (message.role == "user") erase_from_history(message.content);
    }
    std::error_code no_link;
    const std::string own_file = std::filesystem::read_symlink(kept.entry, no_link).string();
    std::filesystem::remove(kept.entry);
    note(no_link ? fmt::format("Deleted {}.", kept.id)
                 : fmt::format("Took {} off the list. Your file {} stays.", kept.id, own_file));
  }
  return ExitCode::Success;
}

}  // namespace

Subcommand chats_command() {
  const auto options = std::make_shared<Options>();
  Flags flags;
  flags.add("[WORDS]", "Only the chats that have all of these", store(options->words));
  flags.add("--delete ID,...", "Delete these chats, and their typed lines",
            [&doomed = options->doomed](const std::string& list) {
              const std::vector<std::string> ids = split(list, ',');
              if (ids.empty()) fail("the id is empty");
              doomed.insert(doomed.end(), ids.begin(), ids.end());
            });
  return {
      .name = "chats",
      .summary = "List, search or delete the kept chats",
      .examples = {"gannet chats", R"(gannet chats "sea birds")", "gannet chats --delete 3fa94c1"},
      .flags = std::move(flags),
      .run = [options] {
        if (options->doomed.empty()) return list(options->words);
        if (!options->words.empty())
          throw UsageError("--delete takes its ids with commas between them, and no words");
        return remove(options->doomed);
      }};
}

}  // namespace gannet::app
