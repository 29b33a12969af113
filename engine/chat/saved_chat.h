#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/chat/conversation.h"
#include "engine/chat/reply_rules.h"

namespace gannet {

// A chat as a JSON file: see docs/chat.md.
struct SavedChat {
  std::string model;                            // The path of its GGUF file.
  std::map<std::string, std::string> settings;  // As `/set` takes them.
  Transcript transcript;
  ReplyRules rules;
  // The text that it was read from, if any. Members that people added there are written again.
  std::string source;
};

std::string format_saved_chat(const SavedChat& chat);
// Errors start with `file_name`.
SavedChat parse_saved_chat(std::string_view text, std::string_view file_name);

}  // namespace gannet
