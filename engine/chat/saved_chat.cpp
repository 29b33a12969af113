#include "engine/chat/saved_chat.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/gguf/atomic_file.h"
#include "kernels/error.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "gannet-chat";
constexpr int format_version = 1;

bool is_saved_chat(const Json& json) {
  return json.is_object() && json.contains("format") && json["format"] == format_name;
}

Json to_json(const SavedChat& chat) {
  const Transcript& transcript = chat.transcript;
  Json variables = Json::parse(transcript.variables.others);
  if (transcript.variables.thinking) variables["enable_thinking"] = *transcript.variables.thinking;
  Json messages = Json::array();
  if (transcript.system) messages.push_back({{"role", "system"}, {"content", *transcript.system}});
  for (const Message& message : transcript.messages) {
    messages.push_back({{"role", message.role}, {"content", message.content}});
    if (!message.reasoning.empty()) messages.back()["reasoning_content"] = message.reasoning;
  }
  return {{"format", format_name},     {"version", format_version}, {"model", chat.model},
          {"settings", chat.settings}, {"variables", variables},    {"messages", messages}};
}

SavedChat from_json(const Json& json) {
  if (!is_saved_chat(json)) fail("it is not a saved chat");
  if (json.at("version") != format_version) {
    fail("it is a chat of version {}, and this gannet reads version {}", json["version"].dump(),
         format_version);
  }
  SavedChat chat{.model = json.value("model", "")};
  const Json settings = json.value("settings", Json::object());
  for (const auto& setting : settings.items()) {
    const Json& value = setting.value();
    chat.settings[setting.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  Transcript& transcript = chat.transcript;
  transcript.variables.merge(json.value("variables", Json::object()).dump());
  if (!json.at("messages").is_array()) fail("its messages are not a list");
  for (const Json& entry : json["messages"]) {
    Message message{entry.at("role"), entry.at("content"), entry.value("reasoning_content", "")};
    if (message.role == "user" || message.role == "assistant") {
      transcript.messages.push_back(std::move(message));
    } else if (message.role == "system" && !transcript.system && transcript.messages.empty()) {
      transcript.system = message.content;
    } else {
      fail("a message has the role '{}' where user or assistant belongs", message.role);
    }
  }
  return chat;
}

}  // namespace

void save_chat(const std::filesystem::path& path, const SavedChat& chat) {
  if (std::filesystem::is_regular_file(path) && !std::filesystem::is_empty(path) &&
      !is_saved_chat(Json::parse(std::ifstream(path), nullptr, false))) {
    fail("{}: it is not a saved chat, so it is left as it is", path.string());
  }
  write_atomically(path, to_json(chat).dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

SavedChat parse_saved_chat(std::string_view text, std::string_view file_name) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 64) fail("it is nested too deeply");
    return true;
  };
  try {
    return from_json(Json::parse(text, limit_depth));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("{}: it is not a saved chat: {}", file_name, cause.substr(cause.find("] ") + 2));
  } catch (const Error& error) {
    fail("{}: {}", file_name, error.what());
  }
}

}  // namespace gannet
