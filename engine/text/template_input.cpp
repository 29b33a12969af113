#include "engine/text/template_input.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/text/jinja/strings.h"
#include "engine/text/jinja/template.h"
#include "engine/text/utf8.h"
#include "kernels/base/error.h"

namespace gannet {
namespace {

using jinja::Value;

// Some templates build a control token from the role, as in '<|' + role + '|>'.
constexpr std::string_view kKnownRoles[] = {"system", "developer", "user", "assistant", "tool"};

// Words that people type for the template itself, which obeys them and may take them out.
constexpr std::string_view kSwitches[] = {"/think", "/no_think", "/nothink", "/system_override"};

// On the key "text" of a part. It is in a prompt only if the part was printed as a mapping.
constexpr Mark kPartKey{UINT32_MAX};

Mark mark_of(size_t message) { return Mark(size_t(Mark::FirstSealed) + message); }

// A reply may hold reasoning between tags that were not recognised, which templates cut out.
bool may_hold_reasoning(const Message& message) {
  return message.role == "assistant" && message.reasoning.empty() &&
         message.content.find_first_of("<[") != std::string::npos;
}

MarkedText marked_content(const Message& message, Mark sealed) {
  if (may_hold_reasoning(message)) return {message.content, Mark::Quoted};
  const std::string_view content = message.content;
  MarkedText text;
  for (size_t at = 0; at < content.size();) {
    const size_t end = std::clamp(content.find_first_of(" \t\r\n", at), at + 1, content.size());
    const std::string_view word = content.substr(at, end - at);
    text.append(word, std::ranges::count(kSwitches, word) > 0 ? Mark::Quoted : sealed);
    at = end;
  }
  return text;
}

// Adds to each message's length the characters of it that `text` has, white space aside.
void add_lengths(const MarkedText& text, std::span<size_t> lengths) {
  for (const auto& [start, end, mark] : text.runs()) {
    if (mark < Mark::FirstSealed || mark == kPartKey) continue;
    lengths[size_t(mark) - size_t(Mark::FirstSealed)] +=
        jinja::count_visible(std::string_view(text.bytes()).substr(start, end - start));
  }
}

struct Entry {
  std::string_view role;
  MarkedText content, reasoning;
  std::span<const ToolCall> calls;  // Unless they are spelled out in the content.
  std::string_view call_id;
};

void add_paragraph(MarkedText& text, const MarkedText& more) {
  if (!text.empty() && !more.empty()) text.append("\n\n", Mark::Quoted);
  text.append(more);
}

void add_rearranged(std::vector<Entry>& entries, Entry entry, Arrangement arrangement) {
  const bool is_empty = entry.content.empty() && entry.calls.empty();
  if (is_empty && (is_system(entry.role) || entry.role == "assistant")) return;
  if (is_system(entry.role)) {
    const bool leads = entries.empty() || is_system(entries.back().role);
    entry.role = leads && arrangement == Arrangement::SystemFirst ? "system" : "user";
  }
  if (entries.empty() || entries.back().role != entry.role || entry.role == "tool" ||
      !entries.back().calls.empty()) {
    entries.push_back(std::move(entry));
  } else {
    add_paragraph(entries.back().content, entry.content);
    add_paragraph(entries.back().reasoning, entry.reasoning);
    entries.back().calls = entry.calls;
  }
}

Value to_value(Entry entry, PartsWanted parts) {
  Value content = std::move(entry.content);
  if (parts.wanted_for(entry.role)) {
    content = jinja::List{jinja::Dict{{Value::text("type"), Value::text("text")},
                                      {MarkedText("text", kPartKey), content}}};
  }
  const bool known = std::ranges::count(kKnownRoles, entry.role) > 0;
  jinja::Dict fields = {{Value::text("role"), Value::text(entry.role, !known)},
                        {Value::text("content"), content}};
  if (!entry.reasoning.empty()) {
    for (const char* key : {"reasoning_content", "thinking"}) {  // Families differ.
      fields.emplace_back(Value::text(key), entry.reasoning);
    }
  }
  nlohmann::ordered_json calls;
  for (const ToolCall& call : entry.calls) {
    calls.push_back({{"id", call.id},
                     {"type", "function"},
                     {"function", {{"name", call.name}, {"arguments", arguments_of(call)}}}});
  }
  if (!calls.empty()) fields.emplace_back(Value::text("tool_calls"), jinja::from_json(calls));
  if (!entry.call_id.empty())
    fields.emplace_back(Value::text("tool_call_id"), Value::text(entry.call_id, true));
  return fields;
}

std::string opening_of(std::string_view text) {
  constexpr size_t kMostBytes = 30;
  size_t end = 0;
  while (end < std::min(text.size(), kMostBytes)) end += utf8::decode(text, end).size;
  return std::string(text.substr(0, end)) + (end < text.size() ? "..." : "");
}

}  // namespace

TemplateInput::TemplateInput(std::span<const Message> messages, Arrangement arrangement,
                             PartsWanted parts, const CallFormat& calls)
    : messages_(messages), lengths_(messages.size()) {
  std::vector<Entry> entries;
  for (size_t i = 0; i < messages.size(); ++i) {
    Entry entry{messages[i].role, marked_content(messages[i], mark_of(i)),
                MarkedText(messages[i].reasoning, Mark::Quoted), messages[i].calls,
                messages[i].call_id};
    // gpt-oss's template takes what stands beside a call as reasoning, and refuses to get both.
    if (!entry.calls.empty() && calls.syntax == CallFormat::Syntax::Harmony) {
      add_paragraph(entry.reasoning, std::exchange(entry.content, {}));
    }
    add_lengths(entry.content, lengths_);
    if (!entry.calls.empty() && !calls.template_writes_calls) {
      if (!entry.content.empty()) entry.content.append("\n");
      entry.content.append(spell_calls(calls, std::exchange(entry.calls, {})));
    }
    if (arrangement == Arrangement::AsGiven) {
      entries.push_back(std::move(entry));
    } else {
      add_rearranged(entries, std::move(entry), arrangement);
    }
  }
  jinja::List list;
  for (Entry& entry : entries) list.push_back(to_value(std::move(entry), parts));
  value_ = std::move(list);
}

// Characters are counted and not compared, since a template may escape them or change their case.
void TemplateInput::expect_all_in(const MarkedText& prompt) const {
  if (std::ranges::count(prompt.runs(), kPartKey, &MarkedText::Run::mark) > 0) {
    fail("it prints a list of parts in place of a message's text");
  }
  std::vector<size_t> found(lengths_.size());
  add_lengths(prompt, found);
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] >= lengths_[i]) continue;
    fail("it leaves out {}the {:?} message {:?}", found[i] > 0 ? "some of " : "", messages_[i].role,
         opening_of(messages_[i].content));
  }
}

}  // namespace gannet
