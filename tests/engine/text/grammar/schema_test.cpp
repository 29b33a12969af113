#include <gtest/gtest.h>

#include <random>

#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/schema_check.h"
#include "tests/engine/text/grammar/language.h"

namespace gannet::test {
namespace {

using grammar::Recognizer;

Json pinned(const std::string& name) {
  return Json::parse(read_file("tests/engine/text/grammar/" + name));
}

TEST(JsonSchema, TheCheckAgreesWithPython) {
  for (const Json& row : pinned("schemas.json")) {
    for (const std::string verdict : {"valid", "invalid"}) {
      for (const std::string text : row[verdict]) {
        const auto violation = find_schema_violation(row["schema"].dump(), text);
        EXPECT_EQ(!violation, verdict == "valid")
            << row["schema"] << text << violation.value_or("");
      }
    }
  }
}

TEST(JsonSchema, TheGrammarAgreesWithPython) {
  for (const Json& row : pinned("schemas.json")) {
    SCOPED_TRACE(row["schema"].dump());
    Language language(json_schema_to_gbnf(row["schema"].dump()));
    for (const std::string text : row["valid"]) EXPECT_TRUE(language.has(text)) << text;
    if (row["enforced"] == false) continue;
    for (const std::string text : row["invalid"]) EXPECT_FALSE(language.has(text)) << text;
  }
}

// Takes any byte that fits, but closes strings, arrays and objects more and more readily.
std::string random_text(Recognizer& recognizer, std::mt19937& random) {
  std::string text;
  for (Recognizer::State state = Recognizer::kStart;
       !recognizer.is_complete(state) || random() % 4 != 0;) {
    std::string fitting, closing;
    for (int byte = 0; byte < 256; ++byte) {
      if (recognizer.after(state, std::string(1, char(byte))) == Recognizer::kRejected) continue;
      fitting += char(byte);
      if (byte == '"' || byte == ']' || byte == '}') closing += char(byte);
    }
    if (fitting.empty()) break;
    const std::string& bytes =
        !closing.empty() && random() % 100 < std::min<size_t>(text.size(), 50) ? closing : fitting;
    text += bytes[random() % bytes.size()];
    state = recognizer.after(state, text.substr(text.size() - 1));
  }
  return text;
}

void expect_valid_texts(const Json& schema) {
  const std::string gbnf = json_schema_to_gbnf(schema.dump());
  Recognizer recognizer(grammar::Network(grammar::parse_gbnf(gbnf, small_tokenizer())), SIZE_MAX);
  std::mt19937 random(1);
  for (int round = 0; round < 6; ++round) {
    const std::string text = random_text(recognizer, random);
    ASSERT_EQ(find_schema_violation(schema.dump(), text), std::nullopt) << schema << text;
  }
}

TEST(JsonSchema, RandomTextsOfTheGrammarPassTheCheck) {
  for (const Json& row : pinned("schemas.json")) {
    if (row["enforced"] == true) expect_valid_texts(row["schema"]);
  }
}

TEST(JsonSchema, TakesEveryFieldTypeOfPydantic) {
  for (const Json& row : pinned("pydantic.json")) {
    const std::string schema = row["schema"].dump(), text = row["text"];
    EXPECT_TRUE(Language(json_schema_to_gbnf(schema)).has(text)) << schema << text;
    EXPECT_EQ(find_schema_violation(schema, text), std::nullopt) << schema << text;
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

TEST(JsonSchema, HoldsAUrlToTheLengthThatPydanticGivesIt) {
  Language url(json_schema_to_gbnf(R"({"format": "uri", "maxLength": 2083})"));
  const std::string longest = "https://a.org/" + std::string(2083 - 14, 'a');
  EXPECT_TRUE(url.has(Json(longest).dump()));
  EXPECT_FALSE(url.has(Json(longest + "a").dump()));
}

TEST(JsonSchema, WritesOtherKeysOnlyWhereTheyAreInvited) {
  EXPECT_FALSE(Language(json_schema_to_gbnf(R"({"properties": {"a": {}}})")).has(R"({"b": 1})"));
  Language open(json_schema_to_gbnf(R"({"properties": {"a": {}}, "additionalProperties": true})"));
  EXPECT_TRUE(open.has(R"({"a": 1, "ab": 1, "": 1})"));
  EXPECT_FALSE(open.has(R"({"a": 1, "a": 1})"));
  EXPECT_FALSE(open.has(R"({"a": 1, "\u0061": 1})"));
}

TEST(JsonSchema, AViolationGivesItsPathAndCause) {
  const std::string schema = R"({"additionalProperties": {"items": {"anyOf": [{"type": "null"},
      {"type": "object", "properties": {"tags": {"uniqueItems": true}}}]}}, "required": ["a/\nb"]})";
  EXPECT_EQ(find_schema_violation(schema, R"({"a/\nb": [null, {"tags": [1, 2, 1.0]}]})"),
            R"(at /a~1\nb/1/tags: items 0 and 2 are equal, against "uniqueItems")");
  EXPECT_EQ(find_schema_violation(schema, "{}"),
            R"(at the top level: it lacks the required "a/\nb")");
  EXPECT_EQ(find_schema_violation(R"({"minItems": 2})", "[1]"),
            R"(at the top level: it has 1, but "minItems" is 2)");
  EXPECT_EQ(find_schema_violation(R"({"maxLength": 1})", R"("ab")"),
            R"(at the top level: it has 2, but "maxLength" is 1)");
  expect_cause(find_schema_violation(schema, "{").value_or(""), "not JSON");
  expect_cause(find_schema_violation(R"({"$ref": "#"})", "1").value_or(""), "too deeply");
}

TEST(JsonSchema, ChecksPatternsThatAreHardToRun) {
  const std::string schema = R"({"pattern": "^([a-z]+ ?){1,5000}$"})";
  EXPECT_EQ(find_schema_violation(schema, Json(std::string(100'000, 'a')).dump()), std::nullopt);
  expect_cause(
      find_schema_violation(R"({"pattern": "^(a+)+$"})", Json(std::string(60, 'a') + "!").dump())
          .value_or(""),
      "does not match");
  // Python reads neither of these.
  const std::string letters = R"({"pattern": "^\\p{Lu}[\\w-.]\\p{Letter}$"})";
  EXPECT_EQ(find_schema_violation(letters, R"("É-é")"), std::nullopt);
  EXPECT_NE(find_schema_violation(letters, R"("é-é")"), std::nullopt);
  EXPECT_TRUE(Language(json_schema_to_gbnf(letters)).has(R"("É-é")"));
  EXPECT_FALSE(Language(json_schema_to_gbnf(letters)).has(R"("é-é")"));
}

TEST(JsonSchema, ARefusalGivesItsPathAndCause) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"items": {"$ref": "other.json"}})", R"(at #/items: "$ref" can point only within)"},
      {R"({"$ref": "#/$defs/a"})", "not there"},
      {R"({"anyOf": [{}, {"minItems": "2"}]})", R"(at #/anyOf/1: "minItems" must be a count)"},
      {R"({"properties": {"a": {"type": "float"}}})",
       R"(at #/properties/a: "float" is not a type)"},
      {R"({"properties": {"a": 1}})", "at #/properties/a: a schema must be an object"},
      {R"({"not": {"pattern": "("}})", R"(at #/not: the pattern "(" is malformed)"},
      {R"({"$schema": "http://json-schema.org/draft-03/schema#", "extends": {}})", "draft 3"},
      {R"({"required": ["a"], "properties": {"a": {"minLength": 2, "maxLength": 1}}})",
       "at #/properties/a: no value fits"},
      {R"({"minItems": 1, "items": {"pattern": "^abc$", "maxLength": 2}})",
       "at #/items: no value fits"},
      {R"({"not": {}})", "no value fits"},
      {R"({"type": "string", "const": 1})", "no value fits"},
      {R"({"type": "integer", "minimum": 1.2, "maximum": 1.8})", "no value fits"},
      {R"({"required": ["a"], "additionalProperties": false})",
       R"("a" is both required and forbidden)"},
      {R"({"$ref": "#"})", "no value fits"},
      {R"({"required": ["a"], "allOf": [{"$ref": "#"}, {"required": ["b"]}]})", "no value fits"},
      {R"({"required": ["a"], "properties": {"a": {"$ref": "#"}}})", "no text matches"},
      {Json{{"const", std::string(16 << 20, 'a')}}.dump(), "too large"},
      {"[]", "must be an object"},
      {"{", "not JSON"},
      {std::string(9999, '['), "too deeply"},
  };
  for (const auto& c : cases) {
    expect_cause(error_of([&] { Language(json_schema_to_gbnf(c.first)); }), c.second);
  }
}

}  // namespace
}  // namespace gannet::test
