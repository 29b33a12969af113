#include <cmath>
#include <random>

#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/grammar/schema_check.h"
#include "engine/text/jinja/template.h"
#include "tests/engine/text/pinned.h"
#include "tests/fuzz/targets.h"
#include "tests/support/tiny_model.h"

namespace gannet::test {
namespace {

struct PinnedTokenizer {
  explicit PinnedTokenizer(std::string_view pre) : keys(pinned_keys(pre)) {}

  TokenizerKeys keys;
  Tokenizer tokenizer{keys.metadata()};
};

Seeds tokenizer_seeds() { return pinned_tokens()["texts"]; }

void run_tokenizers(std::string_view input) {
  static const std::deque<PinnedTokenizer> all = [] {
    std::deque<PinnedTokenizer> made;
    for (const char* pre : {"", "gemma4", "llama-bpe", "qwen35", "smollm", "tekken"}) {
      made.emplace_back(pre);
    }
    return made;
  }();
  for (const auto& [keys, tokenizer] : all) {
    tokenizer.encode(MarkedText(input, false));
    std::string text;
    for (const Token token : tokenizer.encode(input)) text += tokenizer.piece(token);
    // The others read "▁" as a space.
    if (keys.metadata().string("tokenizer.ggml.model") == "gpt2" && text != input) {
      throw std::logic_error("tokens do not spell their text");
    }
  }
}

void run_jinja(std::string_view input) {
  static const jinja::Value variables =
      jinja::from_json(Json::parse(read_file("tests/engine/text/templates.json"))["variables"]);
  jinja::Template(input).render(variables.dict());
}

Seeds jinja_seeds() {
  Seeds seeds{TinyOptions().chat_template};
  std::istringstream cases(read_file("tests/engine/text/jinja_cases.txt"));
  const Json pinned = Json::parse(read_file("tests/engine/text/templates.json"));
  for (const Json& rendering : pinned["renderings"]) {
    std::string line;
    std::getline(cases, line);
    if (!rendering.is_null()) seeds.push_back(line);
  }
  return seeds;
}

Seeds grammar_seeds() {
  return {R"(root ::= "a\n\x41\u00e9"{2} [^x-z\]]{1,} .{0,3} | "" # note)",
          "root ::= <think> (!<[70]> | \"a\"){0,30} <[70]>",
          "root ::= (sum \"\\n\")+\nsum ::= sum \"+\" sum | \"(\" sum? \")\" | [0-9]*\n"};
}

// Takes a random walk through the grammar.
void run_grammar(std::string_view input) {
  static const PinnedTokenizer pinned("qwen35");
  const Tokenizer& tokenizer = pinned.tokenizer;
  Constraint constraint(tokenizer, input, nullptr,
                        200'000);  // The usual limit would take minutes here.
  std::minstd_rand random(input.size() + 1);
  for (int step = 0; step < 8; ++step) {
    std::vector<float> logits(tokenizer.size());
    constraint.mask(logits);
    auto token = Token(random() % logits.size());
    if (constraint.allows(token) == std::isinf(logits[token])) {
      throw std::logic_error("allows() and mask() disagree");
    }
    while (std::isinf(logits[token])) token = (token + 1) % tokenizer.size();
    if (tokenizer.is_end(token)) return;
    constraint.accept(token);
  }
}

Seeds schema_seeds() {
  Seeds seeds;
  for (const Json& entry : Json::parse(read_file("tests/engine/text/grammar/schemas.json"))) {
    seeds.push_back(entry["schema"].dump());
  }
  return seeds;
}

void run_schema(std::string_view input) {
  const std::string gbnf = json_schema_to_gbnf(input);
  for (const std::string_view answer : {input, {R"([1, 1.5, "aé", null, {"a": []}])"}, {"\"a\""}}) {
    find_schema_violation(input, answer);
  }
  run_grammar(gbnf);
}

}  // namespace

std::vector<FuzzTarget> text_targets() {
  return {{"tokenizers", tokenizer_seeds, run_tokenizers},
          {"jinja", jinja_seeds, run_jinja},
          {"grammar", grammar_seeds, run_grammar},
          {"schema", schema_seeds, run_schema}};
}

}  // namespace gannet::test
