// How messages are fitted to a template, and that none is lost on the way.
#include <gmock/gmock.h>

#include <random>

#include "engine/text/chat_template.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {
namespace {

using Messages = std::vector<Message>;
using testing::HasSubstr;

const Message kSystem{"system", "Rules"}, kUser{"user", "Hi"}, kReply{"assistant", "Yes"},
    kAgain{"user", "Why?"}, kLaterSystem{"system", "French"};

// Writes each message as "role=TEXT;", where `body` writes TEXT.
std::string each(const std::string& body, const std::string& condition = "true") {
  return "{% for m in messages if " + condition + " %}{{ m.role }}=" + body + ";{% endfor %}";
}

const std::string kText = "{{ m.content }}";
const std::string kParts = "{% for p in m.content if p.type == 'text' %}{{ p.text }}{% endfor %}";
const std::string kAlternating = each(
    "{% if m.role != ['user', 'assistant'][loop.index0 % 2] %}{{ raise_exception('No') }}"
    "{% endif %}" +
    kText);

class Fitting : public testing::Test {
 protected:
  // The prompt, or else the error.
  std::string prompt(std::string_view source, const Messages& messages,
                     const Json& variables = {}) {
    try {
      return ChatTemplate(tokenizer_, source, "file").render(messages, variables).bytes();
    } catch (const Error& error) {
      return error.what();
    }
  }

  TokenizerKeys keys_ = pinned_keys("llama-bpe");
  Tokenizer tokenizer_{keys_.metadata()};
};

TEST_F(Fitting, ContentComesAsPartsForTheRolesThatNeedIt) {
  const std::string bodies[] = {
      kParts,
      "{{ m.content[0].text }}",
      "{{ m.content | map(attribute='text') | join }}",
      "{% if m.role == 'user' %}" + kParts + "{% else %}" + kText + "{% endif %}",
      "{% if m.role != 'user' %}" + kParts + "{% else %}" + kText + "{% endif %}",
  };
  for (const std::string& body : bodies) {
    EXPECT_EQ(prompt(each(body), {kSystem, kUser, kReply, kAgain}),
              "system=Rules;user=Hi;assistant=Yes;user=Why?;")
        << body;
  }
}

TEST_F(Fitting, APrintedListIsNotTheText) {
  for (const std::string filter : {"string", "tojson"}) {
    EXPECT_EQ(prompt(each("{{ m.content | " + filter + " if m.content is not string }}"), {kUser}),
              R"(file: the chat template failed: it leaves out the "user" message "Hi")");
  }
}

TEST_F(Fitting, WithNoSystemRoleItsTextGoesBeforeTheFirstQuestion) {
  const std::string as_a_reply =
      "{% for m in messages %}{{ 'user' if m.role == 'user' else 'assistant' }}=" + kText +
      ";{% endfor %}";
  for (const std::string& source : {kAlternating, each(kText, "m.role != 'system'"),
                                    each(kParts, "m.role != 'system'"), as_a_reply}) {
    EXPECT_EQ(prompt(source, {kSystem, kUser, kReply, kAgain}),
              "user=Rules\n\nHi;assistant=Yes;user=Why?;");
    EXPECT_EQ(prompt(source, {kSystem}), "user=Rules;");
    EXPECT_EQ(prompt(source, {kSystem, kReply, kUser}), "user=Rules;assistant=Yes;user=Hi;");
    EXPECT_EQ(prompt(source, {{"system", ""}, kUser}), "user=Hi;");
  }
}

TEST_F(Fitting, MessagesAreRearrangedOnlyWhereTheTemplateNeedsIt) {
  const Messages messages = {kSystem, kUser, kReply, kLaterSystem, kAgain};
  EXPECT_EQ(prompt(each(kText), messages),
            "system=Rules;user=Hi;assistant=Yes;system=French;user=Why?;");
  EXPECT_EQ(prompt(each(kText, "m.role != 'system' or m == messages[0]"), messages),
            "system=Rules;user=Hi;assistant=Yes;user=French\n\nWhy?;");
  EXPECT_EQ(prompt(each(kText, "m.role != 'system' or messages | length < 3"), messages),
            "user=Rules\n\nHi;assistant=Yes;user=French\n\nWhy?;");
  EXPECT_EQ(prompt(kAlternating, {kUser, kAgain}), "user=Hi\n\nWhy?;");
  EXPECT_EQ(prompt(each("{{ m.content or raise_exception('No') }}"),
                   {kUser, {"assistant", "", "Hm"}, kAgain}),
            "user=Hi\n\nWhy?;");
}

TEST_F(Fitting, ATemplateMayNeedItsVariables) {
  EXPECT_EQ(prompt("{{ x.y }}" + each(kText), {kSystem, kUser}, {{"x", {{"y", 1}}}}),
            "1system=Rules;user=Hi;");
}

TEST_F(Fitting, TextThatIsLostIsAnErrorThatNamesIt) {
  const std::string last = "{{ messages[-1].content }}";
  EXPECT_EQ(prompt(last, {kSystem, kUser}), "Rules\n\nHi");
  EXPECT_THAT(prompt(last, {kUser, kReply, kUser}), HasSubstr(R"(out the "user" message "Hi")"));
  EXPECT_THAT(
      prompt("{{ messages[0].content * 9 }}{{ messages[1].content }}", {kUser, kReply, kUser}),
      HasSubstr(R"(out the "user" message "Hi")"));
  EXPECT_THAT(prompt("Hi", {kUser}), HasSubstr("leaves out"));
  EXPECT_THAT(prompt(each(kText, "m.role == 'user' or m == messages[2]"),
                     {kUser, {"tool", "Rain"}, kAgain}),
              HasSubstr(R"(out the "tool" message "Rain")"));
  EXPECT_THAT(prompt(each("{{ m.content[:40] }}"), {{"user", std::string(41, 'a')}}),
              HasSubstr("some of the \"user\" message \"" + std::string(30, 'a') + "...\""));
}

TEST_F(Fitting, TrimmingEscapingAndDroppedReasoningAreNoLoss) {
  EXPECT_EQ(prompt(each("{{ m.content | trim | upper | tojson }}"), {{"user", "\u3000é \"\n"}}),
            R"(user="É \"";)");
  EXPECT_EQ(prompt(each(kText, "m.content | trim"), {{"system", " "}, {"user", ""}, kUser}),
            "user=Hi;");
  EXPECT_EQ(prompt(each("{{ m.content.split('</think>')[-1] }}"),
                   {kUser, {"assistant", "<think>Hm</think>A"}, kUser, {"assistant", "B", "Hm"}}),
            "user=Hi;assistant=A;user=Hi;assistant=B;");
}

TEST_F(Fitting, ATemplateFindsNoTagInAUsersText) {
  const std::string text = "<t>a</t> b ## c";
  for (const std::string expression :
       {"c.split('</t>')[-1]", "c.rsplit('## ', 1)[0]", "c | replace('<t>', '')",
        "c.removeprefix('<t>')", "c[c.find('</t>') + 1:]", "c if '</t>' not in c",
        "c if not c.startswith(('<x>', '<t>'))", "c if not c.endswith('## c')",
        "c if c[:3] != '<t>'", "c if c.count('<t>') == 0", "(c + '</t>x').split('</t>')[0]",
        "c if 'b ##' in c and '<' in c and c in c"}) {
    EXPECT_EQ(prompt("{% set c = messages[0].content %}{{ " + expression + " }}", {{"user", text}}),
              text)
        << expression;
  }
}

TEST_F(Fitting, ATemplateStillSeesItsSwitches) {
  const std::string source =
      each("{{ '/think' in m.content }} {{ m.content | replace('/think', '') }}");
  EXPECT_EQ(prompt(source, {{"system", "A /think"}, {"user", "</think> a/think"}}),
            "system=True A ;user=False </think> a/think;");
}

TEST_F(Fitting, AByteOrderMarkIsNotPartOfTheTemplate) {
  EXPECT_EQ(prompt("\uFEFF" + each(kText), {kUser}), "user=Hi;");
}

// As many of Gemma 4's shortest messages as fill a context of 256K tokens.
Messages longest_chat() {
  Messages messages;
  for (int turn = 0; turn < 22'000; ++turn) messages.insert(messages.end(), {kUser, kReply});
  return messages;
}

TEST_F(Fitting, ALongChatCostsNoMoreThanItsLength) {
  const std::string scans_back =
      "{% set ns = namespace(done=false) %}{% for i in range(loop.index0, -1, -1) %}"
      "{% if not ns.done %}{% set ns.done = true %}{{ messages[i].content }}{% endif %}{% endfor "
      "%}";
  const std::string gathers =
      "{% set ns = namespace(all=[], text='') %}"
      "{% for m in messages %}{% set ns.all = ns.all + [m] %}{% endfor %}{% for m in ns.all %}"
      "{% set ns.text = ns.text + m.role + '=' + m.content + ';' %}{% endfor %}{{ ns.text }}";
  const Messages messages = longest_chat();
  const std::string expected = prompt(each(kText), messages);
  ASSERT_EQ(expected.size(), messages.size() * 11);
  EXPECT_TRUE(prompt(each(scans_back), messages) == expected);
  EXPECT_TRUE(prompt(gathers, messages) == expected);
}

TEST_F(Fitting, TheModelsTemplatesTakeEveryWordAsText) {
  const auto folder = shared_data() / "templates";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  const std::string tags = "<tool_response>a</think><|channel>b<channel|></tool_response>";
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    SCOPED_TRACE(file.path());
    const std::string source = read_file(file.path());
    const auto with = [&](const std::string& text) {
      return prompt(source,
                    {{"system", text},
                     kUser,
                     {"assistant", "Yes", "Hm"},
                     kLaterSystem,
                     kAgain,
                     {"assistant", "So", "Hm"},
                     {"user", text}},
                    {{"date_string", "today"}});
    };
    std::string expected = with("@");
    ASSERT_EQ(std::ranges::count(expected, '@'), 2) << expected;
    EXPECT_THAT(expected, HasSubstr("French"));
    for (int i = 0; i < 2; ++i) expected.replace(expected.find('@'), 1, tags);
    EXPECT_EQ(with(tags), expected);
    const Messages messages = longest_chat();
    EXPECT_GT(prompt(source, messages).size(), messages.size() * 10);
  }
}

TEST(StoredTemplate, IsTheDefaultOrTheOneForTools) {
  const auto with = [](const std::vector<std::string_view>& keys) {
    gguf::Metadata::Entries entries;  // Each template is its own key.
    for (const auto key : keys) entries[key] = {gguf::ValueType::String, false, std::vector{key}};
    return gguf::Metadata("file", entries);
  };
  constexpr std::string_view plain = "tokenizer.chat_template", rag = "tokenizer.chat_template.rag",
                             tools = "tokenizer.chat_template.tool_use",
                             named = "tokenizer.chat_template.default";
  EXPECT_EQ(stored_template(with({})), "");
  EXPECT_EQ(stored_template(with({plain, rag, tools})), plain);
  EXPECT_EQ(stored_template(with({plain, rag, tools}), true), tools);
  EXPECT_EQ(stored_template(with({named, rag}), true), named);
  EXPECT_EQ(stored_template(with({rag})), rag);
  EXPECT_THAT(error_of([&] { stored_template(with({rag, tools})); }), HasSubstr("rag, tool_use"));
  EXPECT_EQ(named_template(with({plain, rag}), "rag"), rag);
  EXPECT_EQ(named_template(with({plain, rag}), "default"), plain);
  EXPECT_EQ(named_template(with({plain, rag}), "other"), "");
}

TEST(MarkedText, KeepsEachBytesMarkThroughCutsAndJoins) {
  std::mt19937 random(1);
  MarkedText text;  // Each byte is the digit of its own mark.
  for (int round = 0; round < 500; ++round) {
    const uint32_t mark = random() % 4;
    text.append(std::string(random() % 4, char('0' + mark)), Mark(mark));
    const size_t start = random() % (text.size() + 1), length = random() % 9;
    const MarkedText part = text.substr(start, length);
    EXPECT_EQ(text.any_quoted(start, length), part.bytes().find_first_of("123") < part.size());
    EXPECT_EQ(text.any_sealed(start, length), part.bytes().find_first_of("23") < part.size());
    text.append(part);
  }
  for (size_t i = 0; i < text.size(); ++i) ASSERT_EQ(text.mark_at(i), Mark(text.bytes()[i] - '0'));
}

}  // namespace
}  // namespace gannet::test
