#include "app/chat/transcript_view.h"

#include <sstream>

#include "app/terminal/drawing/markdown_view.h"

namespace gannet::app {
namespace {

constexpr Stream stream = Stream::Err;

// Its end is kept, since a question follows the files that it is about.
void show_message(const std::string& text) {
  constexpr size_t most_rows = 6;
  Rows rows = typed_rows("> ", text, terminal_width(stream));
  if (rows.size() > most_rows) {
    const auto hidden = std::ssize(rows) - ptrdiff_t(most_rows) + 1;
    print(fmt::format("> [{} more lines]\n", hidden), Style::Dim, stream);
    rows.erase(rows.begin(), rows.begin() + hidden);
  }
  print_rows(rows, Style::Bold, stream);
}

void show_reply(const Message& reply, bool draws_markdown) {
  if (draws_markdown && takes_escapes(stream)) {
    MarkdownView view(stream);
    view.add(reply.content);
    view.finish();
  } else if (!reply.content.empty()) {
    print(reply.content + "\n", Style::Plain, stream);
  }
  for (const ToolCall& call : reply.calls) {
    print(fmt::format("{}({})\n", call.name, call.arguments), Style::Cyan, stream);
  }
  if (reply.is_cut) print("[cut short]\n", Style::Dim, stream);
}

std::string with_prefix(std::string_view prefix, const std::string& text) {
  std::string all;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) all += fmt::format("{}{}\n", prefix, line);
  return all;
}

// Code that was left open would swallow all that follows.
std::string section(std::string_view heading, const Message& message) {
  std::string text = fmt::format("\n## {}\n", heading);
  if (!message.reasoning.empty()) text += "\n" + with_prefix("> ", message.reasoning);
  if (!message.content.empty()) text += "\n" + with_prefix("", message.content);
  if (const auto block = last_code_block(message.content); block && block->open_fence) {
    text += std::string(block->open_fence->indent, ' ') + block->open_fence->mark + "\n";
  }
  for (const ToolCall& call : message.calls) {
    text += "\n" + with_prefix("    ", fmt::format("{}({})", call.name, call.arguments));
  }
  return message.is_cut ? text + "\n*Cut short.*\n" : text;
}

}  // namespace

void show_turns(const Transcript& transcript, int count, bool draws_markdown) {
  const std::vector<Message>& messages = transcript.messages;
  auto message = messages.end();
  while (message != messages.begin() && count > 0) count -= int((--message)->role == "user");
  for (const auto first = message; message != messages.end(); ++message) {
    if (message != first) print("\n", Style::Plain, stream);
    message->role == "assistant" ? show_reply(*message, draws_markdown)
                                 : show_message(message->content);
  }
}

std::string to_markdown(const Transcript& transcript) {
  std::string text(markdown_chat.signature);
  if (transcript.system) text += section("System", {.content = *transcript.system});
  for (const Message& message : transcript.messages) {
    text += section(message.role == "user"   ? "User"
                    : message.role == "tool" ? "Tool"
                                             : "Assistant",
                    message);
  }
  return text;
}

}  // namespace gannet::app
