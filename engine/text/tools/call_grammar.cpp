#include "engine/text/tools/call_grammar.h"

#include <fmt/format.h>

#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/gbnf_writer.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/keywords.h"
#include "engine/text/tools/parameter.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

using grammar::Choices;
using grammar::gbnf_literal;
using grammar::Json;
using Syntax = CallFormat::Syntax;

constexpr size_t most_in_any_order = 6;  // Such a list has a rule for each subset of its arguments.

class CallGrammar {
 public:
  // If `is_loose`, no schema is heeded but for the names of its arguments.
  CallGrammar(const CallFormat& format, const Tokenizer& tokenizer, bool is_loose)
      : format_(format), tokenizer_(tokenizer), is_loose_(is_loose) {}

  std::string write(const ToolUse& use, std::string_view answer_schema) {
    Choices bodies;
    for (const Tool& tool : use.tools) {
      if (use.only.empty() || tool.name == use.only) bodies.push_back(body_of(tool));
    }
    const std::string body = writer_.rule(bodies), opener = marker(format_.opener);
    const auto repeated = [&](const std::string& item, std::string_view between) {
      return use.parallel ? fmt::format("{0} ({1} {0})*", item, between) : item;
    };
    Choices root;
    if (format_.syntax == Syntax::Llama) {
      root.push_back(fmt::format("{} {} ws", opener, body));
    } else if (format_.syntax == Syntax::Harmony) {
      root.push_back(opener + " " + body);
    } else if (format_.syntax == Syntax::Python) {
      root.push_back(fmt::format(R"({} "[" {} "]" {} ws)", opener, repeated(body, "comma"),
                                 marker(format_.closer)));
    } else {
      const std::string call = fmt::format("{} ws {} ws {}", opener, body, marker(format_.closer));
      root.push_back(repeated(call, "ws") + " ws");
    }
    if (!answer_schema.empty()) {
      root.emplace_back("answer");
      schema_rules_ += json_schema_to_rules(answer_schema, "answer");
    }
    writer_.define("root", root);
    return writer_.text() + schema_rules_ + std::string(common_json_rules());
  }

 private:
  std::string token_of(std::string_view text) const {
    const std::optional<Token> token = tokenizer_.find_special(text);
    return token ? fmt::format("<[{}]>", *token) : "[]";
  }
  std::string marker(std::string_view text) const {
    return fmt::format("({} | {})", token_of(text), gbnf_literal(text));
  }

  // Any text up to the first `end`, and that too. Its only '<' is its first byte. Rule i has just
  // seen i bytes of it.
  std::string text_until(std::string_view end) {
    std::string& name = texts_[end];
    if (!name.empty()) return name + "-0";
    name = writer_.new_name();
    for (size_t i = 0; i < end.size(); ++i) {
      const std::string next = i + 1 == end.size() ? "" : fmt::format("{}-{}", name, i + 1);
      writer_.define(fmt::format("{}-{}", name, i),
                     {token_of(end), fmt::format("{} {}", gbnf_literal(end.substr(i, 1)), next),
                      fmt::format(R"("<" {}-1)", name),
                      fmt::format(R"([^<\x{:02X}] {}-0)", int(end[i]), name)});
    }
    return name + "-0";
  }

  std::string gemma_constant(const Json& value) const {
    if (!value.is_string()) return gbnf_literal(value.dump());
    return fmt::format("{0} {1} {0}", marker(gemma_quote), gbnf_literal(value.get<std::string>()));
  }

  // A rule for the values of `schema`, or else for those of `loose`.
  std::string value_of(const std::string& schema, const char* loose) {
    ValueNotation notation;
    if (format_.syntax == Syntax::Gemma) {
      notation = {.constant = [this](const Json& value) { return gemma_constant(value); },
                  .any_string = marker(gemma_quote) + " " + text_until(gemma_quote),
                  .bare_key = "[a-zA-Z0-9_] [a-zA-Z0-9_.$-]*"};
    }
    std::string name = writer_.new_name();
    try {
      schema_rules_ += json_schema_to_rules(is_loose_ ? loose : schema, name, notation);
    } catch (const Error&) {
      schema_rules_ += json_schema_to_rules(loose, name, notation);
    }
    return name;
  }

  std::string object_of(const Tool& tool) {
    Json schema = grammar::parse_json(tool.parameters);
    schema["type"] = "object";
    // A model would make arguments up, if a schema that lists none were taken to invite them.
    if (schema.contains("properties")) schema.emplace("additionalProperties", false);
    // Gemma's template sorts keys, and so the model does.
    const bool sorts = format_.syntax == Syntax::Gemma;
    return value_of(sorts ? nlohmann::json(schema).dump() : schema.dump(), R"({"type": "object"})");
  }

  std::string literal_of(const Parameter& parameter) {
    Choices choices = {value_of(parameter.schema, "{}")};
    // The templates of these syntaxes print values as Python does.
    if (parameter.schema.find(R"("type":"boolean")") == 1)
      choices.emplace_back(R"("True" | "False")");
    return writer_.rule(choices);
  }

  // A value with no quotes, and then `end`.
  std::string bare_value(const Parameter& parameter, std::string_view end) {
    if (parameter.takes_text && parameter.choices.empty()) return text_until(end);
    Choices choices;
    for (const std::string& choice : parameter.choices) choices.push_back(gbnf_literal(choice));
    return fmt::format("{} {} {}", choices.empty() ? literal_of(parameter) : writer_.rule(choices),
                       format_.syntax == Syntax::Xml ? R"("\n"?)" : "", marker(end));
  }

  std::string argument(const Parameter& parameter) {
    const std::string name = gbnf_literal(parameter.name);
    if (format_.syntax == Syntax::Python)
      return fmt::format(R"({} "=" {})", name, literal_of(parameter));
    if (format_.syntax == Syntax::Xml) {
      return fmt::format(R"("<parameter=" {} ">\n" {} "\n")", name,
                         bare_value(parameter, "</parameter>"));
    }
    return fmt::format(R"("\n"? {} {} {} "\n"? {} {})", marker("<arg_key>"), name,
                       marker("</arg_key>"), marker("<arg_value>"),
                       bare_value(parameter, "</arg_value>"));
  }

  // Each argument at most once, and each that is required. A few come in any order, and more in
  // that of the schema.
  std::string arguments_of(const Tool& tool, std::string_view between) {
    const std::vector<Parameter> all = parameters_of(tool);
    Choices arguments;
    for (const Parameter& parameter : all) arguments.push_back(writer_.rule({argument(parameter)}));
    if (all.size() > most_in_any_order) {
      std::string first = R"("")",
                  later = first;  // What may follow, before any is written and after.
      for (size_t i = all.size(); i-- > 0;) {
        const std::string taken = arguments[i] + " " + later;
        first = writer_.rule({taken, all[i].is_required ? "[]" : first});
        later =
            writer_.rule({fmt::format("{} {}", between, taken), all[i].is_required ? "[]" : later});
      }
      return first;
    }
    Choices rest(size_t(1) << all.size());  // What may follow, by the bits of those written.
    for (size_t written = rest.size(); written-- > 0;) {
      Choices choices;
      bool may_end = true;
      for (size_t i = 0; i < all.size(); ++i) {
        if (written >> i & 1) continue;
        may_end &= !all[i].is_required;
        choices.push_back(fmt::format("{} {} {}", written == 0 ? "" : between, arguments[i],
                                      rest[written | size_t(1) << i]));
      }
      if (may_end) choices.emplace_back(R"("")");
      rest[written] = writer_.rule(choices);
    }
    return rest.front();
  }

  // What comes between the opener and the closer.
  std::string body_of(const Tool& tool) {
    const std::string name = gbnf_literal(tool.name);
    switch (format_.syntax) {
      case Syntax::Llama:
        return fmt::format(R"g(ws "\"" {} "\"" comma "\"parameters\":" ws {} ws "}}")g", name,
                           object_of(tool));
      case Syntax::Xml:
        return fmt::format(R"("<function=" {} ">\n" {} "</function>")", name,
                           arguments_of(tool, ""));
      case Syntax::Glm:
        return name + " " + arguments_of(tool, "");
      case Syntax::Python:
        return fmt::format(R"g({} "(" {} ")")g", name, arguments_of(tool, "comma"));
      case Syntax::Gemma:
        return fmt::format(R"("call:" {} {})", name, object_of(tool));
      case Syntax::Harmony:  // The channel may come again after the name.
        return fmt::format(R"({} ({} "commentary")? (" " {}? "json")? {} {})", name,
                           marker("<|channel|>"), marker("<|constrain|>"), marker("<|message|>"),
                           object_of(tool));
      default:
        return fmt::format(
            R"g("{{" ws "\"name\":" ws "\"" {} "\"" comma "\"arguments\":" ws {} ws "}}")g", name,
            object_of(tool));
    }
  }

  const CallFormat& format_;
  const Tokenizer& tokenizer_;
  const bool is_loose_;
  grammar::GbnfWriter writer_;
  std::string schema_rules_;
  std::map<std::string_view, std::string> texts_;  // text_until()'s names, by their ends.
};

}  // namespace

std::string call_grammar(const CallFormat& format, const ToolUse& use, const Tokenizer& tokenizer,
                         std::string_view answer_schema) {
  try {
    std::string gbnf = CallGrammar(format, tokenizer, false).write(use, answer_schema);
    const Constraint trial(tokenizer, gbnf);  // Schemas that each fit may be too large together.
    return gbnf;
  } catch (const Error&) {
    return CallGrammar(format, tokenizer, true).write(use, answer_schema);
  }
}

}  // namespace gannet
