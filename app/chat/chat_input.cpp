#include "app/chat/chat_input.h"

#include "app/input.h"
#include "engine/chat/message_json.h"

namespace gannet::app {

std::vector<Tool> read_tools_file(const std::string& path) {
  const Field file = Field::parse(read_text(path), path);
  std::vector<Tool> tools = read_tools(file["tools"].otherwise(file));
  if (tools.empty()) file.refuse("has no tool");
  return tools;
}

Transcript read_messages_file(const std::string& path) {
  const Field file = Field::parse(read_text(path), path);
  Transcript transcript{.messages = read_messages(file["messages"].otherwise(file)),
                        .tools = {read_tools(file["tools"])}};
  if (transcript.messages.front().role == "system") {
    transcript.system = transcript.messages.front().content;
    transcript.messages.erase(transcript.messages.begin());
  }
  return transcript;
}

}  // namespace gannet::app
