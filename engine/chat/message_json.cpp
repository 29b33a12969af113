#include "engine/chat/message_json.h"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t most_tools = 512;

bool is_name_byte(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte == '_' || byte == '-' || byte == '.' || byte == '/';
}

}  // namespace

std::string read_content(const Field& content) {
  if (!content.is_array()) return content.string_or("");
  std::string text;
  for (const Field& part : content.elements()) {
    const Field words = part.is_string() ? part : part["text"].otherwise(part["refusal"]);
    if (!words && part["type"] && !part["type"].string().ends_with("text")) {
      part.refuse("is of the type {:?}, and gannet takes text alone", part["type"].string());
    }
    text += (text.empty() ? "" : "\n") + words.string();
  }
  return text;
}

ToolCall read_call(const Field& id, const Field& name, const Field& arguments) {
  return {id.string_or(""), name.string(),
          arguments.is_string() ? arguments.string() : arguments.dump()};
}

Message read_message(const Field& message) {
  Message made{message["role"].string(), read_content(message["content"]),
               message["reasoning_content"].otherwise(message["reasoning"]).string_or("")};
  if (made.role == "developer") made.role = "system";
  if (made.role != "system" && made.role != "user" && made.role != "assistant" &&
      made.role != "tool") {
    message["role"].refuse("is {:?}, and should be system, user, assistant or tool", made.role);
  }
  for (const Field& call : message["tool_calls"].elements()) {
    const Field function = call["function"].otherwise(call);
    made.calls.push_back(read_call(call["id"], function["name"], function["arguments"]));
  }
  made.call_id = message["tool_call_id"].string_or("");
  return made;
}

std::vector<Message> read_messages(const Field& list) {
  std::vector<Message> messages;
  for (const Field& message : list.elements()) messages.push_back(read_message(message));
  if (messages.empty()) list.refuse("should be a list of at least one message");
  return messages;
}

void add_tool(std::vector<Tool>& tools, const Field& name, const Field& description,
              const Field& schema) {
  if (name.string().empty() || !std::ranges::all_of(name.string(), is_name_byte)) {
    name.refuse("should have only letters, digits, _, -, . and /");
  }
  if (std::ranges::count(tools, name.string(), &Tool::name) > 0)
    name.refuse("names a second tool {:?}", name.string());
  if (tools.size() == most_tools) name.refuse("is one more than {} tools", most_tools);
  const bool takes_none = !schema || schema.members().empty();
  tools.push_back({name.string(), description.string_or(""),
                   takes_none ? R"({"type":"object","properties":{}})" : schema.dump()});
}

std::vector<Tool> read_tools(const Field& list) {
  std::vector<Tool> tools;
  for (const Field& tool : list.elements()) {
    const Field function = tool["function"].otherwise(tool);
    add_tool(tools, function["name"], function["description"], function["parameters"]);
  }
  return tools;
}

Json write_call(const ToolCall& call) {
  return {{"id", call.id},
          {"type", "function"},
          {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
}

Json write_message(const Message& message) {
  Json json = {{"role", message.role}, {"content", message.content}};
  if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
  for (const ToolCall& call : message.calls) json["tool_calls"].push_back(write_call(call));
  if (!message.call_id.empty()) json["tool_call_id"] = message.call_id;
  return json;
}

Json write_tools(std::span<const Tool> tools) {
  Json list = Json::array();
  for (const Tool& tool : tools) {
    const Json function = {{"name", tool.name},
                           {"description", tool.description},
                           {"parameters", Json::parse(tool.parameters)}};
    list.push_back({{"type", "function"}, {"function", function}});
  }
  return list;
}

}  // namespace gannet
