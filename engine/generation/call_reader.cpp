#include "engine/generation/call_reader.h"

#include <random>

#include "engine/generation/reply_parser.h"
#include "engine/text/tools/call_syntax.h"

namespace gannet {
namespace {

constexpr std::string_view spaces = " \t\r\n";
constexpr size_t nowhere = std::string::npos;

}  // namespace

std::string random_id(std::string_view prefix) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789";
  std::random_device source;
  std::string id(prefix);
  for (int i = 0; i < 24; ++i) id += letters[source() % letters.size()];
  return id;
}

void CallReader::feed(std::string_view text) {
  held_ += text;
  while ((opener_at_ != nowhere || find_opener()) && find_closer()) {
  }
}

void CallReader::finish() {
  if (opener_at_ != nowhere && take_calls(held_.size())) return;
  if (!follows_call_ || held_.find_first_not_of(spaces) != nowhere) emit(held_.size());
}

std::string_view CallReader::open_call() const {
  return opener_at_ == nowhere ? "" : std::string_view(held_).substr(opener_at_);
}

// Passes on the text that is surely before any call.
bool CallReader::find_opener() {
  const CallFormat& format = rules_.format;
  const size_t found = held_.find(format.opener);
  const size_t end = found != nowhere ? found : held_.size() - overlap(held_, format.opener);
  const size_t words = std::string_view(held_).substr(0, end).find_last_not_of(spaces) + 1;
  // With no marker of its own, JSON is a call only at the start of the answer.
  if (format.syntax == CallFormat::Syntax::Llama && (has_text_ || words > 0)) {
    emit(held_.size());
    return false;
  }
  emit(words);
  if (found == nowhere) return false;
  searched_ = opener_at_ = found - words;
  return true;
}

// A string among the arguments may spell the closer too, so each is tried in turn.
bool CallReader::find_closer() {
  const std::string_view closer = rules_.format.closer;
  if (closer.empty()) return false;
  for (size_t at = 0; (at = held_.find(closer, searched_)) != nowhere;) {
    searched_ = at + closer.size();
    if (take_calls(searched_)) return true;
  }
  return false;
}

bool CallReader::take_calls(size_t end) {
  std::vector<ToolCall> calls =
      parse_calls(rules_.format, rules_.tools, open_call().substr(0, end - opener_at_));
  if (calls.empty()) return false;
  held_.erase(0, end);
  opener_at_ = nowhere;
  follows_call_ = true;
  for (ToolCall& call : calls) {
    call.id = random_id("call_");
    on_call_(std::move(call));
  }
  return true;
}

void CallReader::emit(size_t size) {
  if (size == 0) return;
  const size_t start = follows_call_ && !has_text_ ? held_.find_first_not_of(spaces) : 0;
  has_text_ = true;
  follows_call_ = false;
  on_text_(std::string_view(held_).substr(start, size - start));
  held_.erase(0, size);
}

}  // namespace gannet
