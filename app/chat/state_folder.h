// What a chat on a terminal keeps between runs, in a folder that only its user can open:
//
//   history      the typed lines
//   chats/       a file for each chat, and a link to each chat that was resumed from elsewhere
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gannet::app {

// These make the folders that they need, and throw if they cannot.
std::filesystem::path history_path();
std::filesystem::path new_chat_path();

bool is_kept_chat(const std::filesystem::path& path);  // It is a file of `chats/`.
void list_among_kept_chats(const std::filesystem::path& path);

struct KeptChat {
  std::string id;               // A few letters that never change.
  std::filesystem::path entry;  // In `chats/`.
  std::filesystem::file_time_type written;
};

std::vector<KeptChat> kept_chats();  // The one written last comes last.
// By its id, or the latest if that is empty. Throws if there is none.
KeptChat find_kept_chat(const std::string& id);

// Release 0.1.0 kept one chat, as last-chat.json. This moves it into `chats/`.
void take_over_last_chat();

// Renames a damaged file of this folder, so that it is neither lost nor in the way, and says so.
void move_aside(const std::filesystem::path& path);

}  // namespace gannet::app
