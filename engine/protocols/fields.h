// What the protocols read and write alike.
#pragma once

#include <nlohmann/json.hpp>

#include "engine/protocols/protocol.h"

namespace gannet::protocols {

using Json = nlohmann::ordered_json;

constexpr int most_copies = 16;
constexpr int most_likeliest = 20;
constexpr size_t most_replies = 2048;  // To one request.

// The defaults, with the sampler's fields, the limit on tokens, stops, `stream` and template
// variables.
Query read_common(const Field& body, const Context& context);
void read_effort(const Field& effort, Query& query);
// `format` has a `type`, and its `schema` or an object `json_schema` with that.
void read_format(const Field& format, ReplySettings& settings);
void read_tool_choice(const Field& choice, ToolUse& use);  // After the tools.
// Text, tokens, or a list of either.
std::vector<Prompt> read_prompts(const Field& input, const Context& context, bool parse_special);

bool is_cut_short(const Reply& reply);  // By a limit.
std::string_view finish_reason(const Reply& reply);
Json usage_of(std::span<const Reply> replies, int copies);
Json openai_head(std::string_view id_prefix, std::string_view object, const Context& context);

std::string dump(const Json& json);  // Bytes that are not UTF-8 become U+FFFD.
std::string data_event(const Json& json);
std::string named_event(const Json& json);  // By its `type`.

}  // namespace gannet::protocols
