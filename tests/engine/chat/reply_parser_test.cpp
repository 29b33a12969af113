#include "engine/generation/reply_parser.h"

#include <gtest/gtest.h>

namespace gannet::test {
namespace {

using enum ReplyParser::Start;

struct Case {
  ReplyParser::Start start;
  std::string bytes, reasoning, answer;
  std::vector<std::string> stops = {};
  ReasoningTags tags = {};
};

const Case cases[] = {
    {Undecided, " \nHello ", "", "Hello "},
    {Undecided, "\n<think>\nOne\n\nTwo \n</think>\n\nThree", "One\n\nTwo", "Three"},
    {Undecided, "<thin", "", "<thin"},
    {Undecided, "Say <think>a</think>", "", "Say <think>a</think>"},
    {Reasoning, "a < b </thin</think>c</think>", "a < b </thin", "c</think>"},
    {Reasoning, "cut sho", "cut sho", ""},
    {Verbatim, " <think>a</think>", "", " <think>a</think>"},
    {Reasoning, "思考</think>你好😀", "思考", "你好😀"},
    {Verbatim, "a\xff-\xe4\xbd-\xf0\x9f", "", "a\uFFFD-\uFFFD\uFFFD-"},
    {Verbatim, "one EN two END three", "", "one EN two ", {"three", "END", ""}},
    {Verbatim, "aaab", "", "a", {"aab"}},
    {Verbatim, "one EN", "", "one EN", {"END"}},
    {Reasoning, "a END</think>b END c", "a END", "b ", {"END"}},
    {Undecided,
     "<|channel>thought\nOne\n<channel|>Two",
     "One",
     "Two",
     {},
     {"<|channel>thought", "<channel|>"}},
};

TEST(ReplyParser, GivesTheSameTextHoweverTheBytesAreSplit) {
  for (const Case& c : cases) {
    for (size_t size = 1; size <= c.bytes.size(); ++size) {
      std::string reasoning, answer;
      ReplyParser parser(c.start, c.stops,
                         [&](Channel channel, std::string_view text) {
                           (channel == Channel::Answer ? answer : reasoning) += text;
                         },
                         {ReasoningTags(), c.tags});
      for (size_t at = 0; at < c.bytes.size() && parser.feed(c.bytes.substr(at, size));) at += size;
      parser.finish();
      EXPECT_EQ(reasoning, c.reasoning) << c.bytes << " in pieces of " << size;
      EXPECT_EQ(answer, c.answer) << c.bytes << " in pieces of " << size;
    }
  }
}

TEST(ReplyParser, HoldsBackOnlyWhatIsUndecided) {
  std::string shown;
  ReplyParser parser(Undecided, {"END"}, [&](Channel, std::string_view text) { shown += text; });
  const std::pair<const char*, const char*> steps[] = {
      {"<", ""}, {"b", "<b"}, {" E", "<b "}, {"x\xe4", "<b Ex"}, {"\xbd\xa0", "<b Ex你"}};
  for (const auto& [bytes, expected] : steps) {
    EXPECT_TRUE(parser.feed(bytes));
    EXPECT_EQ(shown, expected);
  }
}

}  // namespace
}  // namespace gannet::test
