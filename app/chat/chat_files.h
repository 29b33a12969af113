#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "engine/chat/saved_chat.h"

namespace gannet::app {

// Reads and writes the files of the chat in progress. It never writes over another chat: only over
// what it read or wrote there itself, or over an earlier part of the same conversation.
class ChatFiles {
 public:
  SavedChat read(const std::string& path);  // It checks the settings too.

  // Returns false, with nothing written, if the file holds another chat and `replace_any` is off.
  // Throws if it holds anything but a chat that this release reads.
  bool write(const std::filesystem::path& path, const SavedChat& chat, bool replace_any = false);
  // Likewise for people to read. Any edit that they have made makes it another chat.
  bool write_markdown(const std::filesystem::path& path, const Transcript& transcript,
                      bool replace_any);

  // Writes the chat to its own file: the one given to keep_in(), or else a new one in the state
  // folder. If that file cannot take it, the chat moves to a new one. A chat with no turns has
  // none.
  void keep(const SavedChat& chat);
  void keep_in(const std::filesystem::path& path);

 private:
  bool is_own(const std::filesystem::path& path, const SavedChat& chat) const;
  void remove_own_file(const SavedChat& chat);

  std::filesystem::path own_file_;
  std::map<std::filesystem::path, std::string> seen_;  // Each file's text, by its canonical path.
};

}  // namespace gannet::app
