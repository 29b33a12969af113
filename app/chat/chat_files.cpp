#include "app/chat/chat_files.h"

#include <algorithm>

#include "app/chat/state_folder.h"
#include "app/chat/transcript_view.h"
#include "app/cli/options/sampling_options.h"
#include "app/input.h"
#include "app/terminal/output.h"
#include "engine/files/atomic_file.h"

namespace gannet::app {
namespace {

namespace fs = std::filesystem;

// People edit these files, so no signature tells one. is_own() parses what would be replaced.
constexpr FileKind chat_file{"a saved chat", "", true};

fs::path canonical_name(const fs::path& path) {
  std::error_code no_name;  // A pipe has none.
  return fs::weakly_canonical(fs::absolute(path), no_name);
}

bool is_start_of(const Transcript& earlier, const Transcript& later) {
  return earlier.system == later.system && !earlier.messages.empty() &&
         std::ranges::mismatch(earlier.messages, later.messages).in1 == earlier.messages.end();
}

}  // namespace

SavedChat ChatFiles::read(const std::string& path) {
  SavedChat chat = parse_saved_chat(read_text(path), path);
  SamplingOptions checked;
  for (const auto& setting : chat.settings) {
    naming_errors(path + ": " + setting.first, [&] { checked.set(setting.first, setting.second); });
  }
  chat.settings = checked.values;
  seen_[canonical_name(path)] = chat.source;
  return chat;
}

bool ChatFiles::is_own(const fs::path& path, const SavedChat& chat) const {
  if (!fs::exists(path) || fs::is_empty(path)) return true;
  SavedChat there;
  try {
    there = parse_saved_chat(read_text(path.string()), path.string());
  } catch (const Error&) {
    fail("{}: it is not a saved chat that this gannet reads, so it is left as it is",
         path.string());
  }
  const auto seen = seen_.find(canonical_name(path));
  return (seen != seen_.end() && seen->second == there.source) ||
         is_start_of(there.transcript, chat.transcript);
}

bool ChatFiles::write(const fs::path& path, const SavedChat& chat, bool replace_any) {
  AtomicFile file(path, chat_file);  // From here on, no other gannet writes it.
  if (!is_own(path, chat) && !replace_any) return false;
  std::string text = format_saved_chat(chat);
  file.write(text);
  file.commit();
  text.pop_back();  // The final newline, which read_text() drops.
  seen_[canonical_name(path)] = std::move(text);
  return true;
}

bool ChatFiles::write_markdown(const fs::path& path, const Transcript& transcript,
                               bool replace_any) {
  AtomicFile file(path, markdown_chat);
  const std::string text = to_markdown(transcript),
                    there = fs::exists(path) ? read_bytes(path.string()) : "";
  std::string& seen = seen_[canonical_name(path)];
  if (there != seen && !text.starts_with(there) && !replace_any) return false;
  file.write(text);
  file.commit();
  seen = text;
  return true;
}

void ChatFiles::keep_in(const fs::path& path) { own_file_ = canonical_name(path); }

void ChatFiles::keep(const SavedChat& chat) {
  const bool has_turns = !chat.transcript.messages.empty();
  if (!has_turns && own_file_.empty()) return;
  if (!has_turns && is_kept_chat(own_file_)) return remove_own_file(chat);
  std::string obstacle;
  if (!own_file_.empty()) {
    try {
      if (write(own_file_, chat)) return list_among_kept_chats(own_file_);
      obstacle = own_file_.string() + ": another chat has changed it";
    } catch (const std::runtime_error& error) {
      obstacle = error.what();
    }
  }
  fs::path fresh = new_chat_path();
  while (!write(fresh, chat)) fresh = new_chat_path();
  keep_in(fresh);
  if (!obstacle.empty())
    note(fmt::format("{}. This chat goes on in {}.", obstacle, fresh.string()));
}

void ChatFiles::remove_own_file(const SavedChat& chat) {
  const fs::path path = std::exchange(own_file_, {});
  const AtomicFile lock(path, chat_file);
  if (is_own(path, chat)) fs::remove(path);
}

}  // namespace gannet::app
