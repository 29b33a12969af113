#include "engine/text/tools/call_syntax.h"

#include "engine/text/grammar/keywords.h"
#include "engine/text/grammar/scanner.h"
#include "engine/text/grammar/schema_check.h"
#include "engine/text/nesting.h"
#include "engine/text/tools/parameter.h"

namespace gannet {
namespace {

using grammar::Json;
using Syntax = CallFormat::Syntax;

constexpr std::string_view spaces = " \t\r\n";
constexpr int most_nesting = 60;

std::string trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(spaces) + 1));
}

// Words and values, with any space between them. Each function throws at what it cannot read.
class Reader {
 public:
  explicit Reader(std::string_view text) : in_(text) {}

  bool accept(std::string_view word) {
    in_.take_all(spaces);
    return in_.accept(word);
  }
  void expect(std::string_view word) {
    if (!accept(word)) in_.expected(word);
  }
  void expect_end() {
    in_.take_all(spaces);
    if (!in_.done()) in_.expected("the end");
  }

  std::string_view until(std::string_view end) {  // Which is taken too.
    const std::string_view text = in_.take(in_.rest().find(end));
    in_.expect(end);
    return text;
  }
  std::string before_any(std::string_view bytes) {
    return trimmed(in_.take(in_.rest().find_first_of(bytes)));
  }

  // Calls `read` for each item up to `close`.
  template <typename Read>
  void list(std::string_view close, Read read) {
    while (!accept(close)) {
      read();
      if (!accept(",")) return expect(close);
    }
  }

  Json members(std::string_view between, std::string_view close) {
    Json object = Json::object();
    list(close, [&] {
      const bool is_quoted = in_.at_any("\"'") || in_.rest().starts_with(gemma_quote);
      const std::string key = is_quoted ? value().get<std::string>() : before_any(between);
      expect(between);
      object[key] = value();
    });
    return object;
  }

  Json value() {
    const Nesting nesting(depth_, most_nesting);
    if (accept(gemma_quote)) return until(gemma_quote);
    if (in_.at_any("\"'")) return string();
    if (accept("{")) return members(":", "}");
    if (accept("[")) {
      Json items = Json::array();
      list("]", [&] { items.push_back(value()); });
      return items;
    }
    if (accept("True")) return true;
    if (accept("False")) return false;
    if (accept("None")) return nullptr;
    return grammar::parse_json(in_.take(in_.rest().find_first_of(",]})< \t\r\n")));
  }

 private:
  // It is spelled again as JSON, which knows the escapes.
  Json string() {
    const std::string_view quote = in_.take(1);
    std::string json = "\"";
    while (!in_.accept(quote)) {
      if (in_.done()) in_.expected(quote);
      if (in_.accept("\\'")) {
        json += '\'';
      } else if (in_.at_any("\\")) {
        json += in_.take(2);
      } else {
        const char byte = in_.take(1)[0];
        const bool is_plain = uint8_t(byte) >= ' ' && byte != '"';
        json += is_plain ? std::string(1, byte) : fmt::format("\\u{:04x}", int(byte));
      }
    }
    return grammar::parse_json(json + '"');
  }

  grammar::Scanner in_;
  int depth_ = 0;
};

// A value with no quotes, and then `end`. Only its schema tells 42 from "42".
Json read_bare_value(Reader& in, std::string_view end, const Parameter& parameter,
                     bool has_own_lines) {
  if (!parameter.takes_only_text) {
    try {
      Reader literal = in;
      Json value = literal.value();
      literal.expect(end);
      const bool is_text =
          parameter.takes_text &&
          (value.is_string() || find_schema_violation(parameter.schema, value.dump()));
      if (!is_text) {
        in = literal;
        return value;
      }
    } catch (const Error&) {  // It is no literal, and so is text.
    }
  }
  std::string_view text = in.until(end);
  if (has_own_lines && text.starts_with('\n')) text.remove_prefix(1);
  if (has_own_lines && text.ends_with('\n')) text.remove_suffix(1);
  return text;
}

Parameter parameter_named(const std::string& name, std::span<const Parameter> parameters) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found != parameters.end() ? *found : Parameter();
}

class CallParser {
 public:
  CallParser(std::span<const Tool> tools, std::string_view text) : tools_(tools), in_(text) {}

  std::vector<ToolCall> run(const CallFormat& format) {
    if (format.syntax != Syntax::Llama) in_.expect(format.opener);
    if (format.syntax == Syntax::Xml) {
      read_xml();
    } else if (format.syntax == Syntax::Glm) {
      read_glm();
    } else if (format.syntax == Syntax::Python) {
      in_.expect("[");
      in_.list("]", [&] { read_function("(", "=", ")"); });
    } else if (format.syntax == Syntax::Gemma) {
      in_.expect("call:");
      read_function("{", ":", "}");
    } else if (format.syntax == Syntax::Harmony) {
      const Tool& tool = find(in_.before_any(" <"));
      in_.until("<|message|>");
      add(tool, in_.value());
    } else {
      read_json();
    }
    in_.expect(format.closer);
    in_.expect_end();
    return std::move(calls_);
  }

 private:
  const Tool& find(const std::string& name) const {
    const auto tool = std::ranges::find(tools_, name, &Tool::name);
    if (tool == tools_.end()) fail("there is no such tool");
    return *tool;
  }

  void add(const Tool& tool, const Json& arguments) {
    if (!arguments.is_object()) fail("the arguments are no object");
    calls_.push_back({.name = tool.name, .arguments = arguments.dump()});
  }

  void read_json() {
    in_.expect("{");
    Json call = in_.members(":", "}");
    if (!call["name"].is_string()) fail("the call has no name");
    const Json arguments = call.value("arguments", call.value("parameters", Json::object()));
    add(find(call["name"]),
        arguments.is_string() ? grammar::parse_json(arguments.get<std::string>()) : arguments);
  }

  void read_function(std::string_view open, std::string_view between, std::string_view close) {
    const Tool& tool = find(trimmed(in_.until(open)));
    add(tool, in_.members(between, close));
  }

  void read_xml() {
    in_.expect("<function=");
    const Tool& tool = find(trimmed(in_.until(">")));
    const std::vector<Parameter> parameters = parameters_of(tool);
    Json arguments = Json::object();
    while (in_.accept("<parameter=")) {
      const std::string name = trimmed(in_.until(">"));
      arguments[name] =
          read_bare_value(in_, "</parameter>", parameter_named(name, parameters), true);
    }
    in_.expect("</function>");
    add(tool, arguments);
  }

  void read_glm() {
    const Tool& tool = find(in_.before_any("<"));
    const std::vector<Parameter> parameters = parameters_of(tool);
    Json arguments = Json::object();
    while (in_.accept("<arg_key>")) {
      const std::string name = trimmed(in_.until("</arg_key>"));
      in_.expect("<arg_value>");
      arguments[name] =
          read_bare_value(in_, "</arg_value>", parameter_named(name, parameters), false);
    }
    add(tool, arguments);
  }

  std::span<const Tool> tools_;
  Reader in_;
  std::vector<ToolCall> calls_;
};

}  // namespace

std::vector<ToolCall> parse_calls(const CallFormat& format, std::span<const Tool> tools,
                                  std::string_view text) {
  try {
    return CallParser(tools, text).run(format);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace gannet
