// The files of --messages and --tools, in the forms of OpenAI's chat API.
#pragma once

#include "engine/chat/conversation.h"

namespace gannet::app {

std::vector<Tool> read_tools_file(const std::string& path);  // A list, or an object with `tools`.
// A list, or an object with `messages` and perhaps `tools`, such as a request or a saved chat.
Transcript read_messages_file(const std::string& path);

}  // namespace gannet::app
