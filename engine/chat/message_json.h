// Messages and tools as OpenAI's chat API has them. Requests, saved chats and files all use this
// form.
#pragma once

#include <span>
#include <vector>

#include "engine/files/json_node.h"
#include "engine/text/message.h"
#include "engine/text/tools/tools.h"

namespace gannet {

// A string, or a list of text parts, which are joined by newlines. Absent is empty.
std::string read_content(const Field& content);
ToolCall read_call(const Field& id, const Field& name, const Field& arguments);
Message read_message(const Field& message);
std::vector<Message> read_messages(const Field& list);  // There must be one.
// Adds one from its parts. It throws for a name that is taken, or that no call could spell.
void add_tool(std::vector<Tool>& tools, const Field& name, const Field& description,
              const Field& schema);
std::vector<Tool> read_tools(const Field& list);

nlohmann::ordered_json write_call(const ToolCall& call);
nlohmann::ordered_json write_message(const Message& message);
nlohmann::ordered_json write_tools(std::span<const Tool> tools);

}  // namespace gannet
