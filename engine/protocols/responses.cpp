// OpenAI's /v1/responses. Nothing is stored, so a client sends all of its history each time.
#include <ctime>
#include <map>

#include "engine/chat/message_json.h"
#include "engine/protocols/fields.h"

namespace gannet::protocols {
namespace {

// How the client knows a tool. The model sees each as a function, named `space.name`.
struct ToolOrigin {
  std::string space;
  std::string name;
  bool takes_free_text = false;  // Which the model writes as the argument `input`.
};
using Origins = std::map<std::string, ToolOrigin>;

std::string full_name(const std::string& space, const std::string& name) {
  return space.empty() ? name : space + "." + name;
}

// Hosted tools, such as web search, are passed over: nothing here would run them.
void read_tool_list(const Field& list, const std::string& space, std::vector<Tool>& tools,
                    Origins& origins) {
  static const Field free_text = Field::parse(
      R"({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]})",
      "");
  for (const Field& tool : list.elements()) {
    const bool is_custom = tool["type"].is("custom");
    if (tool["type"].is("namespace"))
      read_tool_list(tool["tools"], tool["name"].string(), tools, origins);
    if (!is_custom && !tool["type"].is("function")) continue;
    const std::string name = full_name(space, tool["name"].string());
    add_tool(tools, Field::parse(Json(name).dump(), "a tool's name"), tool["description"],
             is_custom ? free_text : tool["parameters"]);
    origins[name] = {space, tool["name"].string(), is_custom};
  }
}

// A reply comes back as several items: its reasoning, its text and each call.
void read_item(const Field& item, std::vector<Message>& messages) {
  const auto reply = [&]() -> Message& {
    if (messages.empty() || messages.back().role != "assistant") messages.push_back({"assistant"});
    return messages.back();
  };
  const std::string type = item["type"].string_or("message");
  if (type == "message" && item["role"].is("assistant")) {
    std::string& text = reply().content;
    text += (text.empty() ? "" : "\n") + read_content(item["content"]);
  } else if (type == "message") {
    messages.push_back(read_message(item));
  } else if (type == "reasoning") {
    reply().reasoning += read_content(item["content"].otherwise(item["summary"]));
  } else if (type == "function_call" || type == "custom_tool_call") {
    ToolCall call = read_call(item["call_id"], item["name"], item["arguments"]);
    call.name = full_name(item["namespace"].string_or(""), call.name);
    if (type == "custom_tool_call") call.arguments = Json{{"input", item["input"].string()}}.dump();
    reply().calls.push_back(std::move(call));
  } else if (type == "function_call_output" || type == "custom_tool_call_output") {
    messages.push_back({.role = "tool",
                        .content = read_content(item["output"]),
                        .call_id = item["call_id"].string()});
  } else if (type == "item_reference") {
    item.refuse("refers to a stored item, and gannet stores none");
  }
}

class ResponseWriter : public Writer {
 public:
  ResponseWriter(const Field& body, const Context& context, Origins origins)
      : origins_(std::move(origins)),
        response_{{"id", random_id("resp_")},
                  {"object", "response"},
                  {"created_at", std::time(nullptr)},
                  {"model", context.model_name},
                  {"status", "in_progress"},
                  {"error", nullptr},
                  {"incomplete_details", nullptr},
                  {"output", Json::array()},
                  {"parallel_tool_calls", body["parallel_tool_calls"].flag_or(true)},
                  {"tool_choice", body["tool_choice"] ? body["tool_choice"].json() : "auto"},
                  {"tools", body["tools"] ? body["tools"].json() : Json::array()}} {}

  std::string whole(std::span<const Reply> replies) override {
    const Reply& reply = replies.front();
    if (!reply.reasoning.empty()) add({.kind = Event::Kind::Reasoning, .text = reply.reasoning});
    if (!reply.text.empty()) add({.kind = Event::Kind::Answer, .text = reply.text});
    for (const ToolCall& call : reply.calls) add({.kind = Event::Kind::Call, .call = call});
    close(replies);
    return dump(response_);
  }

  std::string open(int /*prompt_tokens*/) override {
    const std::string created = event("created", {{"response", response_}});
    return created + keep_alive();
  }
  // Codex gives up on a stream that has no event for a while.
  std::string keep_alive() override { return event("in_progress", {{"response", response_}}); }

  std::string add(const Event& part) override {
    if (part.kind == Event::Kind::Score || part.kind == Event::Kind::End) return "";
    std::string events = open_kind_ == part.kind ? "" : close_text();
    if (part.kind == Event::Kind::Call) return events + add_call(part.call);
    if (!open_kind_) events += open_text(part.kind);
    text_ += part.text;
    return events +
           part_event(part_type() + ".delta", {{"delta", part.text}, {"logprobs", Json::array()}});
  }

  std::string close(std::span<const Reply> replies) override {
    const Reply& reply = replies.front();
    const std::string events = close_text();
    response_["status"] = is_cut_short(reply) ? "incomplete" : "completed";
    if (is_cut_short(reply)) response_["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response_["usage"] = {{"input_tokens", reply.prompt_tokens},
                          {"input_tokens_details", {{"cached_tokens", reply.cached_tokens}}},
                          {"output_tokens", reply.generated_tokens},
                          {"output_tokens_details", {{"reasoning_tokens", reply.reasoning_tokens}}},
                          {"total_tokens", reply.prompt_tokens + reply.generated_tokens}};
    return events + event(response_["status"], {{"response", response_}});
  }

  std::string abort(const Refusal& refusal) override {
    response_["status"] = "failed";
    response_["error"] = {{"code", refusal.status >= 500 ? "server_error" : "invalid_prompt"},
                          {"message", refusal.message}};
    return event("failed", {{"response", response_}});
  }

 private:
  std::string event(const std::string& type, const Json& members) {
    Json json = {{"type", "response." + type}, {"sequence_number", events_++}};
    json.update(members);
    return named_event(json);
  }
  // These two are about the item that is open, which is the last.
  Json& item() { return response_["output"].back(); }
  std::string item_event(const std::string& type, Json members) {
    members["output_index"] = response_["output"].size() - 1;
    if (!members.contains("item")) members["item_id"] = item()["id"];
    return event(type, members);
  }
  std::string part_event(const std::string& type, Json members) {
    members["content_index"] = 0;
    return item_event(type, std::move(members));
  }

  std::string open_item(std::string_view id_prefix, Json made) {
    made["id"] = random_id(id_prefix);
    made["status"] = "in_progress";
    response_["output"].push_back(std::move(made));
    return item_event("output_item.added", {{"item", item()}});
  }
  std::string close_item() {
    item()["status"] = "completed";
    return item_event("output_item.done", {{"item", item()}});
  }

  std::string part_type() const {
    return open_kind_ == Event::Kind::Answer ? "output_text" : "reasoning_text";
  }
  Json text_part() const {
    Json part = {{"type", part_type()}, {"text", text_}};
    if (open_kind_ == Event::Kind::Answer) part["annotations"] = Json::array();
    return part;
  }

  std::string open_text(Event::Kind kind) {
    open_kind_ = kind;
    text_.clear();
    const Json none = Json::array();
    const std::string events =
        kind == Event::Kind::Answer
            ? open_item("msg_", {{"type", "message"}, {"role", "assistant"}, {"content", none}})
            : open_item("rs_", {{"type", "reasoning"}, {"summary", none}, {"content", none}});
    return events + part_event("content_part.added", {{"part", text_part()}});
  }

  std::string close_text() {
    if (!open_kind_) return "";
    item()["content"].push_back(text_part());
    std::string events =
        part_event(part_type() + ".done", {{"text", text_}, {"logprobs", Json::array()}});
    events += part_event("content_part.done", {{"part", text_part()}});
    open_kind_.reset();
    return events + close_item();
  }

  std::string add_call(const ToolCall& call) {
    const ToolOrigin& origin = origins_.at(call.name);
    const bool is_free = origin.takes_free_text;
    const std::string key = is_free ? "input" : "arguments";
    const std::string type = is_free ? "custom_tool_call" : "function_call";
    const Json input = is_free ? arguments_of(call)["input"] : Json(call.arguments);
    const Json text = input.is_string() ? input : Json(input.dump());
    Json made = {{"type", type}, {"call_id", call.id}, {"name", origin.name}, {key, ""}};
    if (!origin.space.empty()) made["namespace"] = origin.space;
    std::string events = open_item("fc_", std::move(made));
    item()[key] = text;
    events += item_event(type + "_" + key + ".delta", {{"delta", text}});
    events += item_event(type + "_" + key + ".done", {{"name", origin.name}, {key, text}});
    return events + close_item();
  }

  const Origins origins_;
  Json response_;
  int events_ = 0;
  std::optional<Event::Kind> open_kind_;  // Of the text that is being written.
  std::string text_;
};

}  // namespace

Exchange read_response(const Field& body, const Context& context) {
  Query query = read_common(body, context);
  for (const char* key : {"previous_response_id", "conversation"}) {
    if (body[key])
      body[key].refuse("is not supported: gannet stores nothing, so send the whole history");
  }
  if (body["instructions"]) query.messages.push_back({"system", body["instructions"].string()});
  const Field input = body["input"];
  if (input.is_string()) {
    query.messages.push_back({"user", input.string()});
  } else {
    for (const Field& item : input.elements()) read_item(item, query.messages);
  }
  if (query.messages.empty()) input.refuse("has no message");
  read_effort(body["reasoning"]["effort"], query);
  read_format(body["text"]["format"], query.settings);
  Origins origins;
  read_tool_list(body["tools"], "", query.tools.tools, origins);
  query.tools.parallel = body["parallel_tool_calls"].flag_or(true);
  read_tool_choice(body["tool_choice"], query.tools);
  return {std::move(query), std::make_unique<ResponseWriter>(body, context, std::move(origins))};
}

}  // namespace gannet::protocols
