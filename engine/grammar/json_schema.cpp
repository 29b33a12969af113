#include "engine/grammar/json_schema.h"

#include <fmt/format.h>

#include <cmath>
#include <deque>
#include <map>

#include "engine/grammar/json_text.h"
#include "engine/grammar/schema_algebra.h"
#include "kernels/error.h"

namespace gannet {
namespace grammar {
namespace {

using Choices = std::vector<std::string>;

constexpr int kMaxNesting = 100;
constexpr size_t kMaxSchemaBytes = 4 << 20;    // Of all the sub-schemas, once combined.
constexpr double kLargestNumber = 0x1p53 - 1;  // Every reader holds integers up to here exactly.
constexpr double kOpenBoundGap = 1e-9;

// White space and digits are bounded, or a model could write them for ever. A \u escape is a whole
// character: no half of a surrogate pair.
constexpr std::string_view kCommonRules = R"gbnf(
ws ::= | " " | "\n"{1,2} [ \t]{0,20}
comma ::= "," ws
integer ::= "-"? ("0" | [1-9] [0-9]{0,15})
number ::= integer ("." [0-9]{1,17})? ([eE] [-+]? [0-9]{1,2})?
hex ::= [0-9a-fA-F]
char ::= [^"\\\x00-\x1F] | "\\" ["\\/bfnrt] | "\\u" ([0-9a-cA-CefEF] hex{3} | [dD] [0-7] hex{2})
  | "\\u" [dD] [89abAB] hex{2} "\\u" [dD] [c-fC-F] hex{2}
leap-year ::= [1-9] [0-9] ("0" [48] | [2468] [048] | [13579] [26]) | ([2468] [048] | [13579] [26]) "00"
month-day ::= ("0" [1-9] | "1" [0-2]) "-" ("0" [1-9] | "1" [0-9] | "2" [0-8])
  | ("0" [13-9] | "1" [0-2]) "-" ("29" | "30") | ("0" [13578] | "1" [02]) "-31"
clock ::= ([01] [0-9] | "2" [0-3]) ":" [0-5] [0-9]
octet ::= "25" [0-5] | "2" [0-4] [0-9] | "1" [0-9]{2} | [1-9]? [0-9]
label ::= [a-zA-Z0-9] ("-"? [a-zA-Z0-9]){0,30}
url-part ::= [-a-zA-Z0-9._~!$&'()*+,;=:@/?] | "%" hex{2}
format-date ::= [1-9] [0-9]{3} "-" month-day | leap-year "-02-29"
format-time ::= clock ":" [0-5] [0-9] ("." [0-9]{1,6})? ("Z" | [-+] clock)
format-date-time ::= format-date "T" format-time
format-uuid ::= hex{8} ("-" hex{4}){3} "-" hex{12}
format-ipv4 ::= octet ("." octet){3}
format-email ::= [a-zA-Z0-9_] ([-.+]? [a-zA-Z0-9_]){0,30} "@" label ("." label){1,2}
format-uri ::= [a-z]+ "://" label ("." label)* (":" [0-9]{1,4})? ([/?] url-part*)? ("#" url-part*)?
)gbnf";

// The GBNF for exactly this value's JSON text.
std::string literal(const Json& value) {
  std::string text = "\"";
  for (const char byte : value.dump()) {
    if (byte == '"' || byte == '\\') text += '\\';
    text += byte;
  }
  return text + "\"";
}

std::string repeat(std::string_view item, int least, std::optional<int> most) {
  return fmt::format("({}){{{},{}}}", item, least, most ? std::to_string(*most) : "");
}

struct Counts {
  int least;
  std::optional<int> most;
};

Counts counts(const Json& schema, const char* least_key, const char* most_key) {
  const int least = schema.value(least_key, 0);
  if (!schema.contains(most_key)) return {least, std::nullopt};
  if (schema[most_key] < least) fail("{:?} is less than {:?}", most_key, least_key);
  return {least, schema[most_key].get<int>()};
}

bool has_any(const Json& schema, std::initializer_list<const char*> keys) {
  return std::ranges::any_of(keys, [&](const char* key) { return schema.contains(key); });
}

void refuse_beside(const Json& schema, const char* key, std::initializer_list<const char*> others) {
  for (const char* other : others) {
    if (schema.contains(other)) fail("{:?} is not supported beside {:?}", other, key);
  }
}

std::string string_body(const Json& schema) {
  if (schema.contains("pattern")) {
    refuse_beside(schema, "pattern", {"format", "minLength", "maxLength"});
    const auto pattern = schema["pattern"].get<std::string>();
    try {
      return pattern_to_gbnf(pattern);
    } catch (const Error& error) {
      fail("in the \"pattern\" {:?}: {}", pattern, error.what());
    }
  }
  if (schema.contains("format")) {
    refuse_beside(schema, "format", {"minLength", "maxLength"});
    const auto format = schema["format"].get<std::string>();
    if (kCommonRules.find("\nformat-" + format + " ::=") == std::string::npos) {
      fail("the \"format\" {:?} is not supported", format);
    }
    return "format-" + format;
  }
  const auto [least, most] = counts(schema, "minLength", "maxLength");
  return repeat("char", least, most);
}

// The least allowed number, or with a `sign` of -1 the negative of the greatest.
double bound(const Json& schema, const char* closed, const char* open, double sign, bool integers) {
  double least = -kLargestNumber;
  if (schema.contains(closed)) least = std::max(least, sign * schema[closed].get<double>());
  if (schema.contains(open)) {
    const double outside = sign * schema[open].get<double>();
    least = std::max({least, outside + kOpenBoundGap, std::nextafter(outside, HUGE_VAL)});
  }
  return integers ? std::ceil(least) : least;
}

std::string number_rule(const Json& schema, bool integers) {
  if (!has_any(schema, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})) {
    return integers ? "integer" : "number";
  }
  const double low = bound(schema, "minimum", "exclusiveMinimum", 1, integers);
  const double high = -bound(schema, "maximum", "exclusiveMaximum", -1, integers);
  if (low > high) fail("no number that can be written is between \"minimum\" and \"maximum\"");
  return range_to_gbnf(low, high, integers);
}

Choices enum_choices(const Json& schema) {
  for (const auto& entry : schema.items()) {
    if (entry.key() != "enum" && entry.key() != "type") {
      refuse_beside(schema, "enum", {entry.key().c_str()});
    }
  }
  const TypeNames types = types_of(schema);
  Choices choices;
  for (const Json& value : schema["enum"]) {
    if (types.contains(type_of_value(value))) choices.push_back(literal(value));
  }
  return choices;
}

// With no `type`, the keywords of one type say that it is the one wanted.
TypeNames wanted_types(const Json& schema) {
  if (schema.contains("type")) return types_of(schema);
  if (has_any(schema, {"properties", "required", "additionalProperties"})) return {"object"};
  if (has_any(schema, {"items", "prefixItems", "minItems", "maxItems"})) return {"array"};
  if (has_any(schema, {"pattern", "format", "minLength", "maxLength"})) return {"string"};
  return schema.empty() ? types_of(schema) : TypeNames{"number"};
}

// Each distinct schema becomes one rule. They wait in a queue, so references may form cycles.
class Converter {
 public:
  explicit Converter(const Json& root) : root_(root) {}

  std::string run() {
    gbnf_ = "root ::= " + rule_for(root_) + "\n";
    for (; !queue_.empty(); queue_.pop_front()) {
      const auto& [name, schema] = queue_.front();
      define(name, choices_for(schema));
    }
    return gbnf_ + std::string(kCommonRules);
  }

 private:
  std::string new_name() { return fmt::format("r{}", rule_count_++); }

  std::string define(const std::string& name, const Choices& choices) {
    if (choices.empty()) fail("no value has the \"type\" that is asked for");
    gbnf_ += fmt::format("{} ::= {}\n", name, fmt::join(choices, " | "));
    return name;
  }

  std::string rule_for(const Json& given) {
    Json schema = normalise(given);
    std::string text = schema.dump();
    schema_bytes_ += text.size() + 64;
    if (schema_bytes_ > kMaxSchemaBytes) fail("it is too large once its parts are combined");
    std::string& name = names_[std::move(text)];
    if (name.empty()) queue_.emplace_back(name = new_name(), std::move(schema));
    return name;
  }

  Choices choices_for(const Json& schema) {
    for (const char* key : {"allOf", "$ref", "anyOf", "oneOf"}) {
      if (schema.contains(key)) return combination(schema, key);
    }
    if (schema.contains("enum")) return enum_choices(schema);
    const TypeNames types = wanted_types(schema);
    Choices choices;
    if (types.contains("object")) choices.push_back(R"("{" ws )" + members(schema) + R"( "}")");
    if (types.contains("array")) choices.push_back(R"("[" ws )" + elements(schema) + R"( "]")");
    if (types.contains("string")) choices.push_back(R"("\"" )" + string_body(schema) + R"( "\"")");
    if (types.contains("integer") || types.contains("number")) {
      choices.push_back(number_rule(schema, !types.contains("number")));
    }
    if (types.contains("boolean")) choices.emplace_back(R"("true" | "false")");
    if (types.contains("null")) choices.emplace_back(R"("null")");
    return choices;
  }

  // Takes `key` out of `schema`, and folds what is left into the schemas that `key` holds.
  Choices combination(Json schema, const std::string& key) {
    const Json parts = key == "$ref" ? Json::array({resolve(root_, schema[key])}) : schema[key];
    schema.erase(key);
    if (key == "allOf" || key == "$ref") {
      for (const Json& part : parts) {
        Json own = normalise(part);
        if (own.contains("$ref") && parts.size() > 1) {  // Two references cannot share a schema.
          const Json target = normalise(resolve(root_, own["$ref"]));
          own.erase("$ref");
          own = intersect(own, target);
        }
        schema = intersect(schema, own);
      }
      return {rule_for(schema)};
    }
    Choices choices;
    std::vector<Json> earlier;
    for (const Json& part : parts) {
      const Json branch = intersect(schema, normalise(part));
      const auto apart = [&](const Json& other) { return are_disjoint(root_, branch, other); };
      if (key == "oneOf" && !std::ranges::all_of(earlier, apart)) {
        fail("\"oneOf\" needs choices that differ in type or in a constant: try \"anyOf\"");
      }
      choices.push_back(rule_for(branch));
      earlier.push_back(branch);
    }
    return choices;
  }

  // Listed properties come in their order, and then no others are written.
  std::string members(const Json& schema) {
    Json properties = schema.value("properties", Json::object());
    const Json others = schema.value("additionalProperties", Json(true));
    const auto required = schema.value("required", std::vector<std::string>());
    const bool takes_any_name = !schema.contains("properties") && required.empty();
    if (takes_any_name && others != false) {
      return fmt::format(R"(({0} (comma {0})* ws)?)", R"("\"" char* "\":" ws )" + rule_for(others));
    }
    for (const std::string& name : required) properties.emplace(name, Json(others));

    // From the last back: what may follow a property, and what may come if none has yet.
    std::string following = "ws";
    std::string opening = R"("")";
    for (auto entry = properties.rbegin(); entry != properties.rend(); ++entry) {
      const bool optional = std::ranges::count(required, entry.key()) == 0;
      if (optional && entry.value() == false) continue;
      const std::string member = literal(entry.key()) + R"( ":" ws )" + rule_for(entry.value());
      Choices starts = {fmt::format("{} {}", member, following)};
      if (optional) starts.push_back(opening);
      opening = define(new_name(), starts);
      following = define(new_name(),
                         {fmt::format("(comma {}){} {}", member, optional ? "?" : "", following)});
    }
    return opening;
  }

  // As many of `prefixItems` are written as `maxItems` allows.
  std::string elements(const Json& schema) {
    const Json prefix = schema.value("prefixItems", Json::array());
    const Json others = schema.value("items", Json(true));
    auto [least, most] = counts(schema, "minItems", "maxItems");
    if (others == false) most = std::min(most.value_or(INT_MAX), int(prefix.size()));
    if (most && *most < least) fail("\"minItems\" is more than \"items\" allows");
    if (most == 0) return "";

    const int leading = std::clamp(int(prefix.size()), 1, most.value_or(INT_MAX));
    std::string text;
    for (int i = 0; i < leading; ++i) {
      text += (i > 0 ? "comma " : "") + rule_for(prefix.empty() ? others : prefix[i]) + " ";
    }
    if (most != leading) {
      text += repeat("comma " + rule_for(others), std::max(least - leading, 0),
                     most ? std::optional(*most - leading) : std::nullopt);
    }
    return fmt::format("({} ws){}", text, least == 0 && prefix.empty() ? "?" : "");
  }

  const Json& root_;
  std::map<std::string, std::string> names_;  // Of rules, by their schema's text.
  std::deque<std::pair<std::string, Json>> queue_;
  std::string gbnf_;
  int rule_count_ = 0;
  size_t schema_bytes_ = 0;
};

Json parse(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxNesting) fail("it nests too deeply");
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("it is not JSON: {}", cause.substr(cause.find(' ') + 1));  // After the library's own id.
  }
}

}  // namespace
}  // namespace grammar

std::string json_schema_to_gbnf(std::string_view schema) {
  try {
    return grammar::Converter(grammar::parse(schema)).run();
  } catch (const Error& error) {
    fail("cannot use the JSON schema: {}", error.what());
  }
}

}  // namespace gannet
