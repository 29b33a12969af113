// Anthropic's /v1/messages.
#include <climits>

#include "engine/chat/message_json.h"
#include "engine/protocols/fields.h"

namespace gannet::protocols {
namespace {

// Claude Code starts with a line that changes with each request, so no prefix could be shared.
std::string read_system(const Field& system) {
  std::string text = read_content(system);
  if (text.starts_with("x-anthropic-billing-header:")) {
    text.erase(0, text.find_first_not_of('\n', text.find('\n')));
  }
  return text;
}

// A user's message may hold the results of calls, and each becomes a message of its own.
void read_blocks(const Field& entry, std::vector<Message>& messages) {
  Message message{entry["role"].string()};
  if (message.role != "user" && message.role != "assistant" && message.role != "system") {
    entry["role"].refuse("should be user or assistant");
  }
  const Field content = entry["content"];
  if (!content.is_array()) return messages.push_back({message.role, content.string()});
  const size_t earlier = messages.size();
  for (const Field& block : content.elements()) {
    const std::string& type = block["type"].string();
    if (type == "text") {
      message.content += (message.content.empty() ? "" : "\n") + block["text"].string();
    } else if (type == "thinking") {
      message.reasoning += block["thinking"].string();
    } else if (type == "tool_use") {
      message.calls.push_back(read_call(block["id"], block["name"], block["input"]));
    } else if (type == "tool_result") {
      const std::string prefix = block["is_error"].flag_or(false) ? "Error: " : "";
      messages.push_back({.role = "tool",
                          .content = prefix + read_content(block["content"]),
                          .call_id = block["tool_use_id"].string()});
    } else if (type != "redacted_thinking") {
      block.refuse("is of the type {:?}, and gannet takes text alone", type);
    }
  }
  if (!message.content.empty() || messages.size() == earlier)
    messages.push_back(std::move(message));
}

Query read_query(const Field& body, const Context& context) {
  Query query = read_common(body, context);
  if (std::string system = read_system(body["system"]); !system.empty())
    query.messages.push_back({"system", std::move(system)});
  const std::vector<Field> entries = body["messages"].elements();
  if (entries.empty()) body["messages"].refuse("should be a list of at least one message");
  for (const Field& entry : entries) read_blocks(entry, query.messages);

  // In this protocol a model thinks only when it is asked to.
  const Field thinking = body["thinking"];
  if (thinking || !query.variables.thinking)
    query.variables.thinking = thinking && thinking["type"].string() != "disabled";
  if (thinking["budget_tokens"])
    query.settings.reasoning_budget = int(thinking["budget_tokens"].integer(0, INT_MAX));
  read_format(body["output_config"]["format"].otherwise(body["output_format"]), query.settings);
  for (const Field& tool : body["tools"].elements()) {
    // One with no schema would run on Anthropic's own servers.
    if (tool["input_schema"])
      add_tool(query.tools.tools, tool["name"], tool["description"], tool["input_schema"]);
  }
  query.tools.parallel = !body["tool_choice"]["disable_parallel_tool_use"].flag_or(false);
  read_tool_choice(body["tool_choice"], query.tools);
  return query;
}

Json ending_of(const Reply& reply) {
  const bool is_stopped = reply.stop == StopReason::StopString;
  const char* reason = is_cut_short(reply)   ? "max_tokens"
                       : is_stopped          ? "stop_sequence"
                       : reply.calls.empty() ? "end_turn"
                                             : "tool_use";
  return {{"stop_reason", reason},
          {"stop_sequence", is_stopped ? Json(reply.stop_string) : Json()}};
}

Json anthropic_usage(const Reply& reply) {
  return {{"input_tokens", reply.prompt_tokens - reply.cached_tokens},
          {"cache_read_input_tokens", reply.cached_tokens},
          {"output_tokens", reply.generated_tokens}};
}

// Clients send a signature back with the reasoning. Nothing checks it.
Json thinking_block(const std::string& text, const char* signature) {
  return {{"type", "thinking"}, {"thinking", text}, {"signature", signature}};
}
Json text_block(const std::string& text) { return {{"type", "text"}, {"text", text}}; }
Json call_block(const ToolCall& call, const Json& input) {
  return {{"type", "tool_use"}, {"id", call.id}, {"name", call.name}, {"input", input}};
}

class MessageWriter : public Writer {
 public:
  explicit MessageWriter(const Context& context)
      : message_{{"id", random_id("msg_")},  {"type", "message"},
                 {"role", "assistant"},      {"model", context.model_name},
                 {"content", Json::array()}, {"stop_reason", nullptr},
                 {"stop_sequence", nullptr}} {}

  std::string whole(std::span<const Reply> replies) override {
    const Reply& reply = replies.front();
    Json& content = message_["content"];
    if (!reply.reasoning.empty()) content.push_back(thinking_block(reply.reasoning, signature));
    if (!reply.text.empty()) content.push_back(text_block(reply.text));
    for (const ToolCall& call : reply.calls)
      content.push_back(call_block(call, arguments_of(call)));
    message_.update(ending_of(reply));
    message_["usage"] = anthropic_usage(reply);
    return dump(message_);
  }

  std::string open(int prompt_tokens) override {
    message_["usage"] = anthropic_usage({.prompt_tokens = prompt_tokens});
    return named_event({{"type", "message_start"}, {"message", message_}});
  }
  std::string keep_alive() override { return named_event({{"type", "ping"}}); }

  std::string add(const Event& part) override {
    using enum Event::Kind;
    if (part.kind == Score) return "";
    std::string events = open_kind_ == part.kind && part.kind != Call ? "" : close_block();
    if (part.kind == End) return events;
    if (!open_kind_) {
      open_kind_ = part.kind;
      const Json block = part.kind == Call     ? call_block(part.call, Json::object())
                         : part.kind == Answer ? text_block("")
                                               : thinking_block("", "");
      events += named_event(
          {{"type", "content_block_start"}, {"index", blocks_}, {"content_block", block}});
    }
    if (part.kind == Call)
      return events + delta("input_json_delta", "partial_json", part.call.arguments);
    return events + (part.kind == Answer ? delta("text_delta", "text", part.text)
                                         : delta("thinking_delta", "thinking", part.text));
  }

  std::string close(std::span<const Reply> replies) override {
    const Reply& reply = replies.front();
    return named_event({{"type", "message_delta"},
                        {"delta", ending_of(reply)},
                        {"usage", anthropic_usage(reply)}}) +
           named_event({{"type", "message_stop"}});
  }

  std::string abort(const Refusal& refusal) override {
    return "event: error\ndata: " + anthropic_error(refusal) + "\n\n";
  }

 private:
  static constexpr const char* signature = "unsigned";

  std::string delta(const char* type, const char* key, const std::string& text) const {
    return named_event({{"type", "content_block_delta"},
                        {"index", blocks_},
                        {"delta", {{"type", type}, {key, text}}}});
  }

  std::string close_block() {
    const std::optional<Event::Kind> kind = std::exchange(open_kind_, std::nullopt);
    if (!kind) return "";
    const std::string events =
        kind == Event::Kind::Reasoning ? delta("signature_delta", "signature", signature) : "";
    return events + named_event({{"type", "content_block_stop"}, {"index", blocks_++}});
  }

  Json message_;
  std::optional<Event::Kind> open_kind_;
  int blocks_ = 0;  // That are closed.
};

class CountWriter : public Writer {
  std::string whole(std::span<const Reply> replies) override {
    return dump({{"input_tokens", replies.front().prompt_tokens}});
  }
};

}  // namespace

Exchange read_anthropic_message(const Field& body, const Context& context) {
  Query query = read_query(body, context);
  if (query.messages.back().role == "assistant") {
    body["messages"].refuse("ends with the assistant's, and gannet does not continue a reply");
  }
  return {std::move(query), std::make_unique<MessageWriter>(context)};
}

Exchange read_anthropic_count(const Field& body, const Context& context) {
  Query query = read_query(body, context);
  query.only_counts = true;
  query.streams = false;
  return {std::move(query), std::make_unique<CountWriter>()};
}

std::string anthropic_error(const Refusal& refusal) {
  static const std::map<int, const char*> types = {
      {401, "authentication_error"}, {403, "permission_error"}, {404, "not_found_error"},
      {413, "request_too_large"},    {429, "rate_limit_error"}, {500, "api_error"},
      {503, "overloaded_error"}};
  const auto type = types.find(refusal.status);
  // Claude Code shortens its history when it reads these very words.
  const std::string message = refusal.prompt_tokens == 0
                                  ? refusal.message
                                  : fmt::format("prompt is too long: {} tokens > {} maximum",
                                                refusal.prompt_tokens, refusal.context);
  return dump({{"type", "error"},
               {"error",
                {{"type", type == types.end() ? "invalid_request_error" : type->second},
                 {"message", message}}}});
}

}  // namespace gannet::protocols
