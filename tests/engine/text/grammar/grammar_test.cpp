#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "engine/text/grammar/constraint.h"
#include "engine/text/grammar/json_schema.h"
#include "engine/text/utf8.h"
#include "tests/engine/text/grammar/language.h"

namespace gannet::test {
namespace {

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
      {"\xEF\xBB\xBFroot ::= [a]", {"a"}, {""}},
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

// Counted repeats that can divide a text in many ways, against the same repeats written out.
TEST(Gbnf, FollowingOneCopyOfARepeatLosesNoText) {
  const auto written_out = [](const std::string& item, int least, int most) {
    std::string text;
    for (int i = 0; i < most; ++i) text += fmt::format("({}){} ", item, i < least ? "" : "?");
    return text;
  };
  std::mt19937 random(1);
  for (const std::string item :
       {"[a]+ [b]?", "[a]? [b]?", "[a] | [a] [a] [b]", "word [b]?", "[ab] word?"}) {
    for (int round = 0; round < 12; ++round) {
      const int least = int(random() % 3), most = least + int(random() % 4),
                outer = 1 + int(random() % 3);
      const auto grammar = [](const std::string& body) {
        return "word ::= [a]{1,3} root ::= " + body + " [b]";
      };
      Language counted(
          grammar(fmt::format("(({}){{{},{}}} [b]?){{0,{}}}", item, least, most, outer)));
      Language plain(grammar(written_out(written_out(item, least, most) + "[b]?", 0, outer)));
      for (unsigned bits = 1; bits < 1 << 11; ++bits) {
        std::string text;
        for (unsigned rest = bits; rest > 1; rest >>= 1) text += "ab"[rest & 1];
        ASSERT_EQ(counted.has(text), plain.has(text)) << item << least << most << outer << text;
      }
    }
  }
}

TEST(Gbnf, NestedLoopsAreNotWrittenOut) {
  const grammar::Network network(
      grammar::parse_gbnf("root ::= [a]" + std::string(90, '+'), small_tokenizer()));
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
      {"root ::= <no such>", R"("<no such>" is not one token)"},
      {"root ::= <[99999]>", "no token 99999"},
      {"root ::= <[]>", "expected a token's id"},
      {"root ::= !a", "expected a token"},
      {"root ::= <think", "expected >"},
      {"root ::= root", "no text matches"},
      {"root ::= ((\"\"{999}){999}){999}", "too large"},
      {"root ::= " + std::string(9999, '('), "too deeply"},
      {"root ::= ." + std::string(9999, '?'), "too deeply"},
  };
  for (const auto& c : cases) expect_cause(error_of([&] { Language language(c.first); }), c.second);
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
  Constraint ambiguous(tokenizer_, "root ::= (. .?){9000}", nullptr, 5'000);
  const auto write_on = [&] {
    for (int i = 0; i < 9000; ++i) {
      ambiguous.accept(tokenizer_.encode("a").front());
      ambiguous.mask(logits);
    }
  };
  expect_cause(error_of(write_on), "too ambiguous to follow in 5000 moves");

  Constraint plain(tokenizer_, "root ::= .{0,5000}", nullptr, 50'000);
  for (int i = 0; i < 5000; ++i) plain.accept(tokenizer_.encode("a").front());
  EXPECT_FALSE(plain.allows(tokenizer_.encode("a").front()));
}

TEST_F(Constrained, AnAmbiguousRepeatTakesFewMoves) {
  for (const std::string& gbnf : {std::string(R"(root ::= ([a-m]? [n-z]? " "?){20000} "\x01")"),
                                  json_schema_to_gbnf(R"({"pattern": "^(\\w+\\s?){1,2000}$"})")}) {
    Constraint constraint(tokenizer_, gbnf, nullptr, 20'000);
    const Token quote = tokenizer_.encode("\"").front();
    if (constraint.allows(quote)) constraint.accept(quote);
    for (int i = 0; i < 300; ++i) {
      std::vector<float> logits(tokenizer_.size());
      const Token token = tokenizer_.encode(i % 5 == 4 ? " " : "a").front();
      constraint.mask(logits);
      ASSERT_EQ(logits[token], 0);
      constraint.accept(token);
    }
  }
}

TEST_F(Constrained, MasksAreRightUpToTheEndOfALongRepeat) {
  Constraint constraint(tokenizer_, R"(root ::= [a-z ]{0,60} ".")");
  for (int written = 0; written <= 60; ++written) {
    std::vector<float> logits(tokenizer_.size());
    constraint.mask(logits);
    for (Token t = 0; t < tokenizer_.size(); ++t)
      ASSERT_EQ(logits[t] == 0, constraint.allows(t)) << written;
    constraint.accept(tokenizer_.encode(written < 60 ? "a" : ".").front());
  }
}

TEST_F(Constrained, NoReplyIsLedIntoADeadEnd) {
  Constraint constraint(tokenizer_, R"(root ::= "a" stuck | "b"  stuck ::= "c" stuck)");
  EXPECT_FALSE(constraint.allows(tokenizer_.encode("a").front()));
  EXPECT_TRUE(constraint.allows(tokenizer_.encode("b").front()));
}

TEST_F(Constrained, ATextThatNoTokenContinuesIsAnError) {
  Constraint constraint(tokenizer_, fmt::format("root ::= <[{}]> [a]", kEos));
  std::vector<float> logits(tokenizer_.size());
  expect_cause(error_of([&] { constraint.mask(logits); }), "no token of this model can continue");
}

TEST_F(Constrained, TakesTheTokensThatItNames) {
  const Token a = tokenizer_.encode("a").front(), b = tokenizer_.encode("b").front();
  Constraint constraint(
      tokenizer_,
      fmt::format("root ::= <think> (!<[{0}]>)* <[{0}]> (<[{1}]> | [a] [b] | <[{0}]> [a]) <[{2}]>",
                  a, kBos, kImEnd));
  const auto allowed = [&] {
    std::vector<float> logits(tokenizer_.size());
    constraint.mask(logits);
    std::set<Token> tokens;
    for (Token t = 0; t < tokenizer_.size(); ++t) {
      EXPECT_EQ(logits[t] == 0, constraint.allows(t)) << t;
      if (logits[t] == 0) tokens.insert(t);
    }
    return tokens;
  };
  EXPECT_EQ(allowed(), std::set{kThink});  // And not the pieces that would spell it.
  constraint.accept(kThink);
  const std::set<Token> any = allowed();
  EXPECT_TRUE(any.contains(b) && any.contains(kThink) && !any.contains(kEos) &&
              !any.contains(kBos));
  constraint.accept(b);
  constraint.accept(a);
  EXPECT_TRUE(allowed().contains(kBos) && !allowed().contains(b));
  constraint.accept(a);  // As its text, and as itself.
  EXPECT_EQ(allowed(), (std::set{a, b}));
  constraint.accept(b);
  EXPECT_EQ(allowed(), std::set{kImEnd});
}

TEST_F(Constrained, StopsWhenCancelledAndCanGoOn) {
  std::atomic<bool> cancel = false;
  Constraint constraint(tokenizer_, "root ::= [a]+", &cancel);
  const Token a = tokenizer_.encode("a").front();
  std::vector<float> logits(tokenizer_.size());
  cancel = true;
  EXPECT_THROW(constraint.mask(logits), Constraint::Cancelled);
  EXPECT_THROW(constraint.allows(a), Constraint::Cancelled);
  cancel = false;
  constraint.mask(logits);
  EXPECT_EQ(logits[a], 0);

  grammar::Recognizer within_a_step(grammar::Network(grammar::parse_gbnf("root ::= .", tokenizer_)),
                                    SIZE_MAX, &cancel);
  cancel = true;
  EXPECT_THROW(within_a_step.after(grammar::Recognizer::kStart, "a"), Constraint::Cancelled);
}

}  // namespace
}  // namespace gannet::test
