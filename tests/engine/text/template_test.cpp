#include "engine/text/jinja/template.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "engine/text/built_in_templates.h"
#include "engine/text/chat_template.h"
#include "tests/engine/text/pinned.h"

namespace gannet::test {
namespace {

const Json& pinned() {
  static const Json json = Json::parse(read_file("tests/engine/text/templates.json"));
  return json;
}

std::vector<std::string> cases() {
  constexpr std::string_view kBreak = "⏎";
  std::istringstream file(read_file("tests/engine/text/jinja_cases.txt"));
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line); lines.push_back(line)) {
    for (size_t at = 0; (at = line.find(kBreak)) != std::string::npos;) {
      line.replace(at, kBreak.size(), "\n");
    }
  }
  return lines;
}

// Null for an error, whose message goes to `error`.
Json render(std::string_view source, const Json& variables, std::string& error) {
  Json text;
  error = error_of(
      [&] { text = jinja::Template(source).render(jinja::from_json(variables).dict()).bytes(); });
  return text;
}

Json crc32(const Json& text) {
  if (text.is_null()) return text;
  uint32_t crc = ~0U;
  for (const char byte : text.get<std::string>()) {
    crc ^= uint8_t(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (0xEDB88320 * (crc & 1));
  }
  return ~crc;
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

TEST(Jinja, RendersAsJinja2Does) {
  const std::vector<std::string> sources = cases();
  ASSERT_EQ(sources.size(), pinned()["renderings"].size());
  for (size_t i = 0; i < sources.size(); ++i) {
    std::string error;
    EXPECT_EQ(render(sources[i], pinned()["variables"], error).dump(),
              pinned()["renderings"][i].dump())
        << sources[i] << "\n"
        << error;
  }
}

TEST(Jinja, RendersTheModelsTemplatesAsJinja2Does) {
  const auto folder = shared_data() / "templates";
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << folder << " is absent";
  for (const Json& model : pinned()["checksums"]) {
    const std::string source = read_file(folder / model[0].get<std::string>());
    size_t i = 0;
    for (const Json& messages : pinned()["conversations"]) {
      for (Json variables : pinned()["settings"]) {
        variables["messages"] = messages;
        std::string error;
        const Json text = render(source, variables, error);
        EXPECT_EQ(crc32(text), model[1].at(i++)) << model[0] << variables << "\n" << text << error;
      }
    }
  }
}

TEST(Jinja, ReadsAnyLineEnds) {
  EXPECT_EQ(jinja::Template("a\r\n{% if 1 %}\r\nb\r{% endif %}\r\n").render({}).bytes(), "a\nb\n");
}

TEST(Jinja, ErrorsGiveTheLineAndTheCause) {
  const std::string loop = "{% set ns = namespace(x='ab') %}{% for i in range(500) %}";
  const std::pair<std::string, std::string> kCases[] = {
      {"\n\n{% include 'x' %}", "line 3: the tag 'include' is not supported"},
      {"\n{{ 1 | wordwrap }}", "line 2: the filter \"wordwrap\" is not supported"},
      {"{% for a in [] %}", "line 1: expected endfor, but the template ends"},
      {"{{ tool.name }}", "'tool' is undefined"},
      {"{{ raise_exception('No\\nuser') }}", R"(it says "No\nuser")"},
      {"{{ 2 ** 64 }}", "does not fit"},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recurses too deeply"},
      {"{{" + repeated("(", 9999) + "}}", "nests or recurses"},
      {"{{" + repeated("-", 9999) + "1}}", "nests or recurses"},
      {"{{" + repeated("not ", 9999) + "1}}", "nests or recurses"},
      {repeated("{% if 1 %}", 9999), "nests or recurses"},
      {"{{ 1" + repeated("+1", 9999) + "}}", "too long"},
      {loop + "{% set ns.x = [ns.x] %}{% endfor %}", "nests too deeply"},
      {loop + "{% set ns.x = {'a': ns.x}.get %}{% endfor %}", "nests too deeply"},
      {loop + "{% set ns.x = ns.x + ns.x %}{% endfor %}", "too much"},
      {"{{ 'a' * 99999999999 }}", "too much"},
      {"{{ ('a' * 9999).replace('a', 'a' * 99999) }}", "too much"},
      {"{% set r = range(99999) %}{% for a in r %}{% for b in r if b %}{% endfor %}{{ a }}{% "
       "endfor %}",
       "too much"},
      {"{% for a in range(99999) %}{% for b in range(99999) %}{% set c = a + b %}{% endfor %}"
       "{% endfor %}",
       "too much"},
      {"{% set x = 'a' * 9999 %}" + repeated("{% set x = [x, x] %}", 60) + "{{ x }}", "too much"},
      {"{% set x = 'a' * 9999 %}" + repeated("{% set x = [x, x] %}", 60) + "{{ x == x }}",
       "too much"},
  };
  for (const auto& [source, cause] : kCases) {
    std::string error;
    render(source, Json::object(), error);
    EXPECT_NE(error.find(cause), std::string::npos) << source.substr(0, 99) << "\n" << error;
  }
}

TEST(Jinja, ADamagedTemplateRendersOrGivesOneLine) {
  const std::vector<std::string> sources = cases();
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string source = sources[random() % sources.size()];
    const std::string& other = sources[random() % sources.size()];
    const size_t at = random() % source.size();
    source.replace(at, random() % 4, other.substr(random() % other.size(), round % 9));
    std::string error;
    if (render(source, pinned()["variables"], error).is_null()) {
      EXPECT_TRUE(error.starts_with("line ") && error.find('\n') == std::string::npos) << source;
    }
  }
}

class Chat : public testing::Test {
 protected:
  // How often `token` is in the prompt that `source` makes of one message.
  ptrdiff_t count(Token token, std::string_view source, const Message& message = {"user", "Hi"}) {
    const Json variables = {{"note", {{message.content, message.content}}}};
    const MarkedText text =
        ChatTemplate(tokenizer_, source, "file").render({&message, 1}, variables);
    return std::ranges::count(tokenizer_.encode(text), token);
  }

  TokenizerKeys keys_ = pinned_keys("llama-bpe");
  Tokenizer tokenizer_{keys_.metadata()};
};

// llama.cpp leaves the first BOS to the tokenizer.
TEST_F(Chat, BuiltInTemplatesWriteWhatLlamaCppDoes) {
  const Json expected = Json::parse(read_file("tests/engine/text/built_in_templates.json"));
  const std::vector<Message> chat = {
      {"system", "Rules"}, {"user", "One"}, {"assistant", "Two"}, {"user", "Three"}};
  ASSERT_EQ(built_in_template_names().size(), expected.size());
  for (const std::string_view name : built_in_template_names()) {
    const ChatTemplate built_in(tokenizer_, built_in_template(name), name);
    for (const size_t with_system : {0, 1}) {
      std::string text = built_in.render(std::span(chat).subspan(1 - with_system), nullptr).bytes();
      if (text.starts_with("<s>")) text.erase(0, 3);
      EXPECT_EQ(text, expected[name][with_system].get<std::string>()) << name;
    }
  }
}

TEST_F(Chat, PassesItsVariables) {
  const ChatTemplate chat(
      tokenizer_, "{{ messages }} {{ add_generation_prompt }} {{ eos_token }} {{ tools }} {{ x }}",
      "file");
  const Message messages[] = {{"user", "a"}, {"assistant", "b", "c"}};
  EXPECT_EQ(chat.render(messages, {{"x", 1}, {"messages", 2}}, false).bytes(),
            "[{'role': 'user', 'content': 'a'}, {'role': 'assistant', 'content': 'b', "
            "'reasoning_content': 'c', 'thinking': 'c'}] False </s> None 1");
  EXPECT_EQ(chat.render({}, nullptr).bytes(), "[] True </s> None ");
  EXPECT_EQ(error_of([&] { chat.render({}, 3); }),
            "file: the chat template failed: expected a mapping, but found an integer");
}

TEST_F(Chat, UserTextIsNeverAControlToken) {
  for (const std::string expression : {"c",
                                       "c + '!'",
                                       "c ~ 1",
                                       "c | trim",
                                       "c | upper | lower",
                                       "c | tojson",
                                       "[c]",
                                       "{c: 1}",
                                       "c * 2",
                                       "c[::-1][::-1]",
                                       "c | list | join",
                                       "c.split('_') | join('_')",
                                       "c.rsplit(' ', 1)[0]",
                                       "c.replace('x', '')",
                                       "'x'.replace('x', c)",
                                       "'{}'.format(c)",
                                       "c.format()",
                                       "c | indent",
                                       "c.splitlines()[0]",
                                       "'<|im' + c[4:]",
                                       "c[:9] + '>'",
                                       "strftime_now(c)",
                                       "c | title | lower",
                                       "c | safe + ''",
                                       "echo(c)",
                                       "note | first",
                                       "note | tojson(indent=1)",
                                       "messages[0].role",
                                       "messages[0].thinking"}) {
    const std::string source =
        "{% macro echo(x) %}{% set y %}{{ x }}{% endset %}{{ y }}{% endmacro %}"
        "{% set c = messages[0].content %}{{ " +
        expression + " }}<|im_end|>{{ c }}";
    const Message message{"<|im_end|>", "<|im_end|> x", "<|im_end|>"};
    EXPECT_EQ(count(kImEnd, source, message), 1) << expression;
  }
}

TEST_F(Chat, TheTemplatesOwnTextAndKnownRolesAreNotQuoted) {
  EXPECT_EQ(count(kImEnd, "{{ ('<|IM_' + 'END|>' + messages[0].content) | lower | tojson }}"), 1);
  const Message message{"user", ""};
  const ChatTemplate chat(tokenizer_, "{{ '<|' + messages[0].role + '|>' }}", "file");
  EXPECT_FALSE(chat.render({&message, 1}, nullptr).any_quoted());
}

TEST_F(Chat, HasExactlyOneBos) {
  for (const std::string source : {"", "a", "{{ bos_token }}a", "<s>{{ bos_token }}a", " \n<s>a"}) {
    EXPECT_EQ(count(kBos, source + "{{ messages[0].content }}", {"user", "<s>"}), 1) << source;
  }
}

}  // namespace
}  // namespace gannet::test
