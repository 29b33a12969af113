#include "engine/chat/saved_chat.h"

#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/base/error.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "gannet-chat";
constexpr int format_version = 1;

Message read_message(const Json& entry) {
  return {entry.at("role"), entry.at("content"), entry.value("reasoning_content", "")};
}

// A message that `earlier` has too is written as it is there.
Json write_messages(const Transcript& transcript, const Json& earlier) {
  std::vector<Message> all = transcript.messages;
  if (transcript.system) all.insert(all.begin(), {"system", *transcript.system});
  const auto first_turn = [](bool has_system) { return has_system ? size_t(1) : 0; };
  const size_t earlier_start = first_turn(!earlier.empty() && earlier[0]["role"] == "system");
  const size_t start = first_turn(transcript.system.has_value());
  Json entries = Json::array();
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t twin = i < start ? 0 : i - start + earlier_start;
    if (twin < earlier.size() && read_message(earlier[twin]) == all[i]) {
      entries.push_back(earlier[twin]);
      continue;
    }
    entries.push_back({{"role", all[i].role}, {"content", all[i].content}});
    if (!all[i].reasoning.empty()) entries.back()["reasoning_content"] = all[i].reasoning;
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
  if (json.at("version") != format_version) {
    fail("it is a chat of version {}, and this gannet reads version {}", json["version"].dump(),
         format_version);
  }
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
  for (const Json& entry : json["messages"]) {
    Message message = read_message(entry);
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

std::string format_saved_chat(const SavedChat& chat) {
  const TemplateVariables& variables = chat.transcript.variables;
  Json json = chat.source.empty() ? Json::object() : Json::parse(chat.source);
  json["format"] = format_name;
  json["version"] = format_version;
  json["model"] = chat.model;
  json["settings"] = chat.settings;
  json["variables"] = Json::parse(variables.others);
  if (variables.thinking) json["variables"]["enable_thinking"] = *variables.thinking;
  json["rules"] = write_rules(chat.rules);
  if (json["rules"].empty()) json.erase("rules");
  Json messages = write_messages(chat.transcript, json.value("messages", Json::array()));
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
