#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "engine/grammar/constraint.h"
#include "engine/grammar/json_schema.h"
#include "engine/grammar/recognizer.h"
#include "engine/text/utf8.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {
namespace {

using grammar::Recognizer;

const Tokenizer& tokenizer() {
  static TokenizerKeys keys = pinned_keys("qwen2");
  static const Tokenizer tokenizer(keys.metadata());
  return tokenizer;
}

class Language {
 public:
  explicit Language(std::string_view gbnf)
      : recognizer_(grammar::Network(grammar::parse_gbnf(gbnf, tokenizer())), SIZE_MAX) {}

  bool has(std::string_view text) {
    return recognizer_.is_complete(recognizer_.after(Recognizer::kStart, text));
  }
  size_t memory() const { return recognizer_.memory(); }

 private:
  Recognizer recognizer_;
};

void expect_cause(const std::string& error, std::string_view cause) {
  EXPECT_NE(error.find(cause), std::string::npos) << error << "\nshould say: " << cause;
}

TEST(Gbnf, MatchesItsLanguage) {
  struct Case {
    const char* gbnf;
    std::vector<std::string> good, bad;
  };
  const Case cases[] = {
      {R"(root ::= "a\n\x41\u00e9\"" | "")", {"a\nAé\"", ""}, {"a", "a\nAé\"x"}},
      {"# note\r\nroot ::= (\r\n a-1 # more\r\n)+ |\r\n \"#\"\r\na-1 ::= [a-c\\]-]\r\n",
       {"ab]-", "#"},
       {"", "d", "##"}},
      {R"(root ::= "a"{2} "b"{1,} "c"{ 0, 2 } "d"?)", {"aab", "aabbbccd"}, {"ab", "aa", "aabccc"}},
      {R"(root ::= "ab"* [^x] .)",
       {"ababé🦆", "ab"},
       {"abxy", "a\xFF", "a\xED\xA0\x80", "a\xC0\x80"}},
      {R"g(root ::= | "(" root ")" root)g", {"", "(()())()"}, {"(", "())"}},
      {R"(root ::= root "+" root | "1")", {"1", "1+1+1+1"}, {"1+", "+1"}},
      {R"(root ::= a a "x" a  a ::= b b  b ::= "y"?)", {"x", "yyyyxyy"}, {"yyyyyx", "xyyy"}},
      {R"(root ::= ("a"+ "b"){2,} ("c"?)+)", {"abaab", "abababcc"}, {"ab", "abb", "abac"}},
      {R"(root ::= a ("b"?)* a ::= a | root "c" | "d")", {"d", "dbbcb"}, {"c"}},
  };
  for (const Case& c : cases) {
    Language language(c.gbnf);
    for (const std::string& text : c.good)
      EXPECT_TRUE(language.has(text)) << c.gbnf << ": " << text;
    for (const std::string& text : c.bad)
      EXPECT_FALSE(language.has(text)) << c.gbnf << ": " << text;
  }
}

TEST(Gbnf, AClassHoldsExactlyItsCharacters) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    const auto any_code = [&] { return int32_t(random() % (0x110000 >> (random() % 14))); };
    const int32_t a = any_code(), b = any_code();
    const int32_t first = std::min(a, b), last = std::max(a, b);
    Language language(fmt::format(R"(root ::= [\U{:08X}-\U{:08X}])", first, last));
    for (int i = 0; i < 200; ++i) {
      const int32_t near = (i % 2 ? first : last) + i / 2 - 50;
      for (const int32_t code : {std::clamp(near, 0, utf8::kLastCode), any_code()}) {
        const bool surrogate = code >= 0xD800 && code < 0xE000;
        ASSERT_EQ(language.has(utf8::encode(code)), first <= code && code <= last && !surrogate)
            << first << " " << code << " " << last;
      }
    }
  }
}

TEST(Gbnf, RepetitionAddsNoStates) {
  for (const char* gbnf :
       {"root ::= a* a ::= [a-z]", "root ::= [a-z] root?", "root ::= root? [a-z]"}) {
    Language language(gbnf);
    ASSERT_TRUE(language.has("aaaa"));
    const size_t memory = language.memory();
    EXPECT_TRUE(language.has(std::string(1000, 'a')));
    EXPECT_EQ(language.memory(), memory) << gbnf;
  }
}

TEST(Gbnf, NestedLoopsAreNotWrittenOut) {
  const grammar::Network network(
      grammar::parse_gbnf("root ::= [a]" + std::string(90, '+'), tokenizer()));
  EXPECT_LT(network.nodes.size(), 100);
}

TEST(Gbnf, RefusesWhatIsMalformed) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "'root' is not defined"},
      {"root ::= item", "'item' is not defined"},
      {"root ::= .\nroot ::= .", "line 2: the rule 'root' is defined twice"},
      {"root = .", "expected ::="},
      {"root ::= \"a", "closing quote"},
      {"root ::= (.", "expected )"},
      {"root ::= .)", "expected a rule's name"},
      {"root ::= [z-a]", "out of order"},
      {"root ::= .{2,1}", "out of order"},
      {R"(root ::= "\q")", R"(\q is not supported)"},
      {R"(root ::= "\u12")", "hex digits"},
      {"root ::= \"\xFF\"", "UTF-8"},
      {"root ::= root", "no text matches"},
      {"root ::= ((\"\"{999}){999}){999}", "too large"},
      {"root ::= " + std::string(9999, '('), "too deeply"},
      {"root ::= ." + std::string(9999, '?'), "too deeply"},
  };
  for (const auto& c : cases) expect_cause(error_of([&] { Language language(c.first); }), c.second);
}

TEST(JsonSchema, AgreesWithTheValidator) {
  for (const Json& row : Json::parse(read_file("tests/engine/grammar/schemas.json"))) {
    Language language(json_schema_to_gbnf(row["schema"].dump()));
    for (const std::string verdict : {"valid", "invalid"}) {
      for (const Json& text : row[verdict]) {
        EXPECT_EQ(language.has(text.get<std::string>()), verdict == "valid")
            << row["schema"] << text;
      }
    }
  }
}

TEST(JsonSchema, BoundsHoldExactlyTheirNumbers) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const bool integers = round % 2 == 0;
    const double unit = integers ? 1 : 100;
    const int low = int(random() % 2400) - 1200;
    const int high = low + int(random() % (round < 30 ? 30 : 1300));
    const Json schema = {{"type", integers ? "integer" : "number"},
                         {"minimum", low / unit},
                         {"maximum", high / unit}};
    Language language(json_schema_to_gbnf(schema.dump()));
    for (int n = -1300; n < 2600; ++n) {
      ASSERT_EQ(language.has(fmt::format("{}", n / unit)), low <= n && n <= high) << schema << n;
    }
    for (const char* text : {"", "-", "01", "1.", ".5"}) EXPECT_FALSE(language.has(text));
  }
}

TEST(JsonSchema, RefusesByNameWhatItWouldNotEnforce) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"not": {}})", R"("not" is not supported)"},
      {R"({"items": {"multipleOf": 2}})", R"("multipleOf" is not supported)"},
      {R"({"uniqueItems": true})", R"("uniqueItems" is not supported)"},
      {R"({"format": "ipv6"})", R"("ipv6" is not supported)"},
      {R"({"pattern": "a", "maxLength": 1})", R"("maxLength" is not supported beside "pattern")"},
      {R"({"enum": ["a"], "minLength": 2})", R"("minLength" is not supported beside "enum")"},
      {R"j({"pattern": "(?=a)"})j", R"("?=" is not supported)"},
      {R"({"pattern": "\\bx"})", R"(\b is not supported)"},
      {R"({"oneOf": [{"type": "number"}, {"type": "integer"}]})", R"("oneOf" needs)"},
      {R"({"allOf": [{"properties": {"a": {}}}, {"additionalProperties": false}]})",
       "cannot be combined"},
      {R"({"$ref": "other.json"})", "only within the schema"},
      {R"({"$ref": "#/$defs/a"})", "not there"},
      {R"({"minItems": "2"})", R"("minItems" has a value)"},
      {R"({"type": "float"})", R"("float" is not a type)"},
      {R"({"type": "string", "const": 1})", R"(no value has the "type")"},
      {R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "no number"},
      {R"({"minLength": 2, "maxLength": 1})", "is less than"},
      {R"({"required": ["a"], "additionalProperties": false})", "no value matches"},
      {R"({"$ref": "#"})", "no text matches"},
      {R"({"required": ["a"], "allOf": [{"$ref": "#"}, {"required": ["b"]}]})", "no text matches"},
      {Json{{"const", std::string(4 << 20, 'a')}}.dump(), "too large"},
      {"[]", "must be an object"},
      {"{", "not JSON"},
      {std::string(9999, '['), "too deeply"},
  };
  for (const auto& c : cases) {
    expect_cause(error_of([&] { Language(json_schema_to_gbnf(c.first)); }), c.second);
  }
}

class Constrained : public testing::Test {
 protected:
  TokenizerKeys keys_ = pinned_keys("qwen2");
  Tokenizer tokenizer_{keys_.metadata()};
};

TEST_F(Constrained, RandomRepliesAreValidAndTheMaskAgreesWithAllows) {
  Constraint constraint(tokenizer_, json_schema_to_gbnf(R"({"required": ["name", "n"], "properties":
      {"name": {"type": "string", "maxLength": 9}, "n": {"minimum": 3, "maximum": 4.5}}})"));
  std::mt19937 random(1);
  for (int reply = 0; reply < 20; ++reply, constraint.reset()) {
    std::string text;
    for (Token token = 0; !tokenizer_.is_end(token); text += tokenizer_.piece(token)) {
      std::vector<float> logits(tokenizer_.size() + 70);  // Models pad their output.
      constraint.mask(logits);
      std::vector<Token> allowed;
      for (Token t = 0; t < Token(logits.size()); ++t) {
        ASSERT_EQ(logits[t], constraint.allows(t) ? 0 : -INFINITY) << text;
        if (logits[t] == 0) allowed.push_back(t);
      }
      token = allowed[random() % allowed.size()];
      constraint.accept(token);
    }
    const Json value = Json::parse(text);
    EXPECT_TRUE(value["name"].is_string() && value["n"] >= 3 && value["n"] <= 4.5) << text;
  }
}

TEST_F(Constrained, EndsOnlyWhenCompleteAndNeverWritesAControlToken) {
  Constraint constraint(tokenizer_, "root ::= .+");
  EXPECT_FALSE(constraint.allows(kEos));
  constraint.accept(kThink);
  EXPECT_TRUE(constraint.allows(kEos) && constraint.allows(kImEnd));
  EXPECT_FALSE(constraint.allows(kBos));
  constraint.accept(tokenizer_.encode("\xC3").front());
  EXPECT_FALSE(constraint.allows(kEos));
}

TEST_F(Constrained, EachTokenHasItsOwnLimitOnWork) {
  std::vector<float> logits(tokenizer_.size());
  Constraint ambiguous(tokenizer_, "root ::= .{0,50}{0,50}", nullptr, 50'000);
  expect_cause(error_of([&] { ambiguous.mask(logits); }), "too ambiguous to follow in 50000 moves");

  Constraint plain(tokenizer_, "root ::= .{0,5000}", nullptr, 50'000);
  for (int i = 0; i < 5000; ++i) plain.accept(tokenizer_.encode("a").front());
  EXPECT_FALSE(plain.allows(tokenizer_.encode("a").front()));
}

TEST_F(Constrained, ADeadEndIsAnError) {
  Constraint constraint(tokenizer_, R"(root ::= "a" stuck "b"  stuck ::= stuck "c")");
  constraint.accept(tokenizer_.encode("a").front());
  std::vector<float> logits(tokenizer_.size());
  expect_cause(error_of([&] { constraint.mask(logits); }), "no token of this model can continue");
}

}  // namespace
}  // namespace gannet::test
