#include "engine/chat/prompter.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/chat/message_json.h"
#include "engine/text/template_input.h"
#include "engine/text/tools/call_grammar.h"

namespace gannet {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* thinking_variable = "enable_thinking";

// For a template that knows nothing of tools: the system prompt tells of them, and the user gives
// their results.
std::vector<Message> with_tools_as_text(std::span<const Message> given, const Json& tools) {
  std::vector<Message> messages(given.begin(), given.end());
  for (Message& message : messages) {
    if (message.role != "tool") continue;
    message = {"user", "<tool_response>\n" + message.content + "\n</tool_response>"};
  }
  if (tools.empty()) return messages;
  if (messages.empty() || !is_system(messages[0].role))
    messages.insert(messages.begin(), {"system"});
  std::string& system = messages[0].content;
  system += system.empty() ? "You can call these tools:\n" : "\n\nYou can call these tools:\n";
  for (const Json& tool : tools) system += tool["function"].dump() + "\n";
  system +=
      "To call one, write:\n<tool_call>\n{\"name\": NAME, \"arguments\": OBJECT}\n</tool_call>";
  return messages;
}

}  // namespace

void TemplateVariables::merge(std::string_view object) {
  Json added = Json::parse(object, nullptr, false);
  if (!added.is_object()) fail("expected a JSON object, not '{}'", object);
  if (added.contains(thinking_variable)) {
    if (!added[thinking_variable].is_boolean()) fail("{} must be true or false", thinking_variable);
    thinking = added[thinking_variable].get<bool>();
    added.erase(thinking_variable);
  }
  Json all = Json::parse(others);
  all.update(added);
  others = all.dump();
}

void TemplateVariables::set_effort(std::string_view level) {
  Json all = Json::parse(others);
  all["reasoning_effort"] = level;
  if (level == "default") all.erase("reasoning_effort");
  others = all.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (level == "none") thinking = false;
}

bool TemplateVariables::has_tools() const { return !Json::parse(others)["tools"].empty(); }

MarkedText Prompter::render(std::span<const Message> messages) const {
  Json variables = Json::parse(variables_.others);
  if (variables_.thinking) variables[thinking_variable] = *variables_.thinking;
  const Json tools = write_tools(tools_.tools);
  if (!template_.call_format().template_lists_tools) {
    return template_.render(with_tools_as_text(messages, tools), variables);
  }
  if (!tools.empty())
    variables["tools"] = variables["xml_tools"] = tools;  // SmolLM3 has its own name.
  return template_.render(messages, variables);
}

std::vector<Token> Prompter::encode(std::span<const Message> messages,
                                    const MarkedText& reply_so_far) const {
  MarkedText text = render(messages);
  text.append(reply_so_far);
  refuse_if_far_too_long(model_, text.bytes());
  return model_.tokenizer.encode(text);
}

// Asks the template what it will keep: of the system prompt in that of any other chat, and of this
// prompt in the next turn's.
Prompt Prompter::prompt(std::span<const Message> messages, bool has_next_turn,
                        const MarkedText& reply_so_far) const {
  constexpr int least_worth_saving = 32;
  Prompt made{encode(messages, reply_so_far)};
  if (!model_.info.recurrent) return made;
  const auto first_turn = std::ranges::find_if_not(messages, is_system, &Message::role);
  const int opening = shared_before_question({messages.begin(), first_turn}, made.tokens);
  if (opening >= least_worth_saving) made.marks.push_back(opening);
  if (!has_next_turn) return made;
  std::vector<Message> answered(messages.begin(), messages.end());
  answered.push_back({"assistant", "."});
  made.marks.push_back(shared_before_question(std::move(answered), made.tokens));
  return made;
}

// A template may refuse these made-up messages, and that is no fault until someone really sends
// them.
int Prompter::shared_before_question(std::vector<Message> messages,
                                     std::span<const Token> tokens) const {
  messages.push_back({"user", "?"});
  try {
    return shared_length(tokens, encode(messages));
  } catch (const Error&) {
    return 0;
  }
}

ReplySettings Prompter::adapt(ReplySettings settings) const {
  if (variables_.thinking == false) settings.reasoning_budget = 0;
  if (tools_.tools.empty()) return settings;
  const CallFormat& format = template_.call_format();
  if (tools_.choice == ToolUse::Choice::None) {
    if (const auto opener = model_.tokenizer.find_special(format.opener)) {
      settings.sampling.biases.push_back({*opener, -INFINITY});
    }
    return settings;
  }
  CallRules rules{format, tools_.tools, "", tools_.choice == ToolUse::Choice::Required};
  if (rules.is_required) settings.schema.clear();
  if (rules.is_required || !settings.schema.empty()) {
    settings.grammar = call_grammar(format, tools_, model_.tokenizer, settings.schema);
  } else if (settings.grammar.empty() && !settings.ignore_end) {
    rules.grammar = call_grammar(format, tools_, model_.tokenizer);
  }
  settings.calls = std::make_shared<const CallRules>(std::move(rules));
  return settings;
}

}  // namespace gannet
