#include "engine/protocols/fields.h"

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <ctime>

#include "engine/text/grammar/json_schema.h"

namespace gannet::protocols {
namespace {

constexpr size_t most_stops = 64, longest_stop = 1024;

void read_sampling(const Field& body, SamplerSettings& sampling, int vocabulary_size) {
  const auto read = [&](const char* key, float& value, double least, double most) {
    if (body[key]) value = float(body[key].real(least, most));
  };
  read("temperature", sampling.temperature, 0, 100);
  read("top_p", sampling.top_p, 0, 1);
  read("min_p", sampling.min_p, 0, 1);
  read("typical_p", sampling.typical_p, 0, 1);
  read("presence_penalty", sampling.presence_penalty, -100, 100);
  read("frequency_penalty", sampling.frequency_penalty, -100, 100);
  read("repeat_penalty", sampling.repeat_penalty, 0.01, 100);
  read("repetition_penalty", sampling.repeat_penalty, 0.01, 100);
  if (body["top_k"]) sampling.top_k = int(body["top_k"].integer(-1, INT_MAX));
  if (body["seed"]) {
    const int64_t seed = body["seed"].integer(INT64_MIN, INT64_MAX);
    sampling.seed = seed == -1 ? std::nullopt : std::optional(uint64_t(seed));
  }
  if (!body["logit_bias"]) return;
  for (const auto& [key, bias] : body["logit_bias"].members()) {
    Token token = -1;
    const char* end = std::from_chars(key.data(), key.data() + key.size(), token).ptr;
    if (end != key.data() + key.size() || token < 0 || token >= vocabulary_size) {
      bias.refuse("is no token of this model");
    }
    const auto amount = float(bias.real(-100, 100));
    sampling.biases.push_back({token, amount == -100 ? -INFINITY : amount});
  }
}

void read_stops(const Field& stop, std::vector<std::string>& stops) {
  const std::vector<Field> all = stop.is_string() ? std::vector{stop} : stop.elements();
  if (all.size() > most_stops) stop.refuse("has more than {} strings", most_stops);
  for (const Field& text : all) {
    if (text.string().size() > longest_stop) text.refuse("is longer than {} bytes", longest_stop);
    stops.push_back(text.string());
  }
}

Prompt read_prompt(const Field& input, const Context& context, bool parse_special) {
  const LanguageModel& model = context.model;
  if (input.is_string() && parse_special) return raw_prompt(model, input.string());
  if (input.is_string()) {
    refuse_if_far_too_long(model, input.string());
    return {model.tokenizer.encode(input.string(), {.add_special = true})};
  }
  Prompt prompt;
  for (const Field& token : input.elements()) {
    prompt.tokens.push_back(Token(token.integer(0, model.tokenizer.size() - 1)));
  }
  return prompt;
}

}  // namespace

const Endpoint* find_endpoint(std::string_view path) {
  const Endpoint* found = std::ranges::find(endpoints, path, &Endpoint::path);
  return found == std::end(endpoints) ? nullptr : found;
}

Query read_common(const Field& body, const Context& context) {
  if (!body.json().is_object()) body.refuse("should be an object");
  Query query = context.defaults;
  ReplySettings& settings = query.settings;
  read_sampling(body, settings.sampling, context.model.info.vocabulary_size);
  const Field limit = body["max_completion_tokens"]
                          .otherwise(body["max_output_tokens"])
                          .otherwise(body["max_tokens"]);
  if (limit) {
    // The command line's limit is also the most that a request may ask for.
    const int64_t asked = limit.integer(-1, INT64_MAX);
    const int most = settings.max_tokens < 0 ? INT_MAX : settings.max_tokens;
    if (asked >= 0) settings.max_tokens = int(std::min<int64_t>(asked, most));
  }
  read_stops(body["stop"].otherwise(body["stop_sequences"]), settings.stops);
  settings.ignore_end = body["ignore_eos"].flag_or(settings.ignore_end);
  query.streams = body["stream"].flag_or(false);
  if (const Field variables = body["chat_template_kwargs"]) {
    if (!variables.json().is_object()) variables.refuse("should be an object");
    query.variables.merge(variables.dump());
  }
  if (body["grammar"]) {
    settings.grammar = body["grammar"].string();
    settings.schema.clear();
  }
  return query;
}

void read_effort(const Field& effort, Query& query) {
  if (!effort) return;
  query.variables.thinking = effort.string() != "none" && effort.string() != "minimal";
  query.variables.set_effort(effort.string());
}

void read_format(const Field& format, ReplySettings& settings) {
  if (!format || format["type"].string() == "text") return;
  if (!format["type"].is("json_object") && !format["type"].is("json_schema")) {
    format["type"].refuse("should be text, json_object or json_schema");
  }
  const Field schema = format["json_schema"]["schema"].otherwise(format["schema"]);
  if (!schema && format["type"].is("json_schema")) schema.refuse("is missing");
  settings.schema = schema ? schema.dump() : R"({"type": "object"})";
  settings.grammar = json_schema_to_gbnf(settings.schema);
}

void read_tool_choice(const Field& choice, ToolUse& use) {
  if (!choice) return;
  const Field kind = choice.is_string() ? choice : choice["type"];
  if (kind.string() == "auto") return;
  use.choice = kind.is("none") ? ToolUse::Choice::None : ToolUse::Choice::Required;
  if (kind.is("none")) return;
  if (use.tools.empty()) choice.refuse("asks for a call, and there are no tools");
  if (kind.is("required") || kind.is("any")) return;
  if (choice.is_string()) choice.refuse("should be auto, none, required or a tool");
  const Field name = choice["function"]["name"].otherwise(choice["name"]);
  use.only = name.string();
  use.parallel = false;
  if (std::ranges::count(use.tools, use.only, &Tool::name) == 0)
    name.refuse("is none of the tools");
}

std::vector<Prompt> read_prompts(const Field& input, const Context& context, bool parse_special) {
  if (!input) input.refuse("is missing");
  const bool is_one = !input.is_array() || input.json().empty() || input.json().front().is_number();
  if (!is_one && input.json().size() > most_replies)
    input.refuse("has more than {} items", most_replies);
  std::vector<Prompt> prompts;
  for (const Field& item : is_one ? std::vector{input} : input.elements()) {
    prompts.push_back(read_prompt(item, context, parse_special));
    if (prompts.back().tokens.empty()) item.refuse("is empty");
  }
  return prompts;
}

bool is_cut_short(const Reply& reply) {
  return reply.stop == StopReason::TokenLimit || reply.stop == StopReason::ContextFull;
}

std::string_view finish_reason(const Reply& reply) {
  return is_cut_short(reply) ? "length" : reply.calls.empty() ? "stop" : "tool_calls";
}

// A prompt counts once, however many replies it has.
Json usage_of(std::span<const Reply> replies, int copies) {
  int64_t prompt = 0, cached = 0, generated = 0;
  for (size_t i = 0; i < replies.size(); ++i) {
    generated += replies[i].generated_tokens;
    if (i % copies != 0) continue;
    prompt += replies[i].prompt_tokens;
    cached += replies[i].cached_tokens;
  }
  return {{"prompt_tokens", prompt},
          {"completion_tokens", generated},
          {"total_tokens", prompt + generated},
          {"prompt_tokens_details", {{"cached_tokens", cached}}}};
}

Json openai_head(std::string_view id_prefix, std::string_view object, const Context& context) {
  return {{"id", random_id(id_prefix)},
          {"object", object},
          {"created", std::time(nullptr)},
          {"model", context.model_name}};
}

std::string openai_error(const Refusal& refusal) {
  const char* type = refusal.status >= 500   ? "server_error"
                     : refusal.status == 429 ? "rate_limit_error"
                                             : "invalid_request_error";
  Json code;
  if (refusal.status == 401) code = "invalid_api_key";
  if (refusal.prompt_tokens > 0) code = "context_length_exceeded";
  return dump(
      {{"error",
        {{"message", refusal.message}, {"type", type}, {"param", nullptr}, {"code", code}}}});
}

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string data_event(const Json& json) { return "data: " + dump(json) + "\n\n"; }

std::string named_event(const Json& json) {
  return "event: " + json["type"].get<std::string>() + "\n" + data_event(json);
}

}  // namespace gannet::protocols
