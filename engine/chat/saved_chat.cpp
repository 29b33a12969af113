#include "engine/chat/saved_chat.h"

#include <algorithm>
#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/chat/message_json.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "gannet-chat";
// Version 2 adds tools, calls and their results. A chat that has none is still written as
// version 1.
constexpr int plain_version = 1, tools_version = 2;

constexpr const char* cut_member = "cut_short";

// In version 1, any other member is a person's own.
Message read_entry(const Json& entry, int version) {
  Message message = version == tools_version ? read_message(Field::parse(entry.dump(), "a message"))
                                             : Message{entry.at("role"), entry.at("content"),
                                                       entry.value("reasoning_content", "")};
  message.is_cut =
      message.role == "assistant" && entry.contains(cut_member) && entry[cut_member] == true;
  return message;
}

int version_for(const Transcript& transcript) {
  const auto is_plain = [](const Message& message) {
    return message.calls.empty() && message.role != "tool";
  };
  return transcript.tools.tools.empty() && std::ranges::all_of(transcript.messages, is_plain)
             ? plain_version
             : tools_version;
}

// A message that `earlier` has too is written as it is there.
Json write_messages(const Transcript& transcript, const Json& earlier, int earlier_version) {
  std::vector<Message> all = transcript.messages;
  if (transcript.system) all.insert(all.begin(), {"system", *transcript.system});
  const auto first_turn = [](bool has_system) { return has_system ? size_t(1) : 0; };
  const size_t earlier_start = first_turn(!earlier.empty() && earlier[0]["role"] == "system");
  const size_t start = first_turn(transcript.system.has_value());
  Json entries = Json::array();
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t twin = i < start ? 0 : i - start + earlier_start;
    if (twin < earlier.size() && read_entry(earlier[twin], earlier_version) == all[i]) {
      entries.push_back(earlier[twin]);
      continue;
    }
    entries.push_back(write_message(all[i]));
    if (all[i].is_cut) entries.back()[cut_member] = true;
  }
  return entries;
}

Json write_rules(const ReplyRules& rules) {
  Json json = Json::object();
  if (rules.chat_template) json["chat_template"] = rules.chat_template->text;
  if (rules.grammar) json["grammar"] = rules.grammar->text;
  if (rules.schema) json["json_schema"] = rules.schema->text;
  if (rules.max_tokens) json["max_tokens"] = *rules.max_tokens;
  if (rules.reasoning_budget) json["reasoning_budget"] = *rules.reasoning_budget;
  if (!rules.stops.empty()) json["stop"] = rules.stops;
  if (!rules.dry_breakers.empty()) json["dry_sequence_breakers"] = rules.dry_breakers;
  for (const auto& [token, bias] : rules.biases) {  // JSON has no infinity.
    json["logit_bias"].push_back({token, std::isinf(bias) ? Json(false) : Json(bias)});
  }
  if (rules.ignore_end) json["ignore_eos"] = true;
  return json;
}

double number_within(const Json& value, double least, double most) {
  if (!value.is_number() || value < least || value > most) {
    fail("its rules have {} where a number from {} to {} belongs", value.dump(), least, most);
  }
  return value;
}

ReplyRules read_rules(const Json& json, std::string_view file_name) {
  const auto text = [&](const char* key) -> std::optional<SourceText> {
    if (!json.contains(key)) return std::nullopt;
    return SourceText{json[key], fmt::format("{}: {}", file_name, key)};
  };
  const auto limit = [&](const char* key) -> std::optional<int> {
    if (!json.contains(key)) return std::nullopt;
    return int(number_within(json[key], -2, INT_MAX));
  };
  ReplyRules rules{.chat_template = text("chat_template"),
                   .grammar = text("grammar"),
                   .schema = text("json_schema"),
                   .max_tokens = limit("max_tokens"),
                   .reasoning_budget = limit("reasoning_budget"),
                   .stops = json.value("stop", std::vector<std::string>()),
                   .dry_breakers = json.value("dry_sequence_breakers", std::vector<std::string>()),
                   .ignore_end = json.value("ignore_eos", false)};
  for (const Json& pair : json.value("logit_bias", Json::array())) {
    const bool banned = pair.at(1) == false;
    rules.biases.push_back({Token(number_within(pair.at(0), 0, INT_MAX)),
                            banned ? -INFINITY : float(number_within(pair.at(1), -1e9, 1e9))});
  }
  if (int(rules.grammar.has_value()) + int(rules.schema.has_value()) + int(rules.ignore_end) > 1) {
    fail("its rules may have only one of grammar, json_schema and ignore_eos");
  }
  return rules;
}

SavedChat from_json(const Json& json, std::string_view file_name) {
  if (!json.is_object() || !json.contains("format") || json["format"] != format_name) {
    fail("it is not a saved chat");
  }
  if (json.at("version") != plain_version && json["version"] != tools_version) {
    fail("it is a chat of version {}, and this gannet reads up to version {}",
         json["version"].dump(), tools_version);
  }
  const int version = json["version"];
  SavedChat chat{.model = json.value("model", ""),
                 .rules = read_rules(json.value("rules", Json::object()), file_name)};
  const Json settings = json.value("settings", Json::object());
  for (const auto& setting : settings.items()) {
    const Json& value = setting.value();
    chat.settings[setting.key()] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  Transcript& transcript = chat.transcript;
  transcript.variables.merge(json.value("variables", Json::object()).dump());
  if (!json.at("messages").is_array()) fail("its messages are not a list");
  if (version == tools_version && json.contains("tools")) {
    transcript.tools.tools = read_tools(Field::parse(json["tools"].dump(), "its tools"));
  }
  for (const Json& entry : json["messages"]) {
    Message message = read_entry(entry, version);
    if (message.role == "user" || message.role == "assistant" ||
        (message.role == "tool" && version == tools_version)) {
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

std::string format_saved_chat(const SavedChat& chat) {
  const TemplateVariables& variables = chat.transcript.variables;
  Json json = chat.source.empty() ? Json::object() : Json::parse(chat.source);
  const int earlier_version = json.value("version", plain_version);
  json["format"] = format_name;
  json["version"] = version_for(chat.transcript);
  json["model"] = chat.model;
  json["settings"] = chat.settings;
  json["variables"] = Json::parse(variables.others);
  if (variables.thinking) json["variables"]["enable_thinking"] = *variables.thinking;
  json["rules"] = write_rules(chat.rules);
  if (json["rules"].empty()) json.erase("rules");
  if (earlier_version == tools_version && chat.transcript.tools.tools.empty()) json.erase("tools");
  if (!chat.transcript.tools.tools.empty())
    json["tools"] = write_tools(chat.transcript.tools.tools);
  Json messages =
      write_messages(chat.transcript, json.value("messages", Json::array()), earlier_version);
  json["messages"] = std::move(messages);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

SavedChat parse_saved_chat(std::string_view text, std::string_view file_name) {
  const auto limit_depth = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > 64) fail("it is nested too deeply");
    return true;
  };
  try {
    SavedChat chat = from_json(Json::parse(text, limit_depth), file_name);
    chat.source = text;
    return chat;
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("{}: it is not a saved chat: {}", file_name, cause.substr(cause.find("] ") + 2));
  } catch (const Error& error) {
    fail("{}: {}", file_name, error.what());
  }
}

}  // namespace gannet
