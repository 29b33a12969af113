#include "engine/generation/reply_parser.h"

#include <algorithm>
#include <bit>

#include "engine/text/utf8.h"

namespace gannet {
namespace {

constexpr std::string_view spaces = " \t\r\n";

// The number of bytes at the end of `text` that start a character and do not finish it.
size_t unfinished_character(std::string_view text) {
  for (size_t size = 1; size <= std::min<size_t>(3, text.size()); ++size) {
    const size_t ones = std::countl_one(uint8_t(text[text.size() - size]));
    if (ones != 1) return ones > size && ones <= 4 ? size : 0;  // 10xxxxxx continues a character.
  }
  return 0;
}

}  // namespace

size_t overlap(std::string_view text, std::string_view marker) {
  size_t length = std::min(text.size(), marker.size());
  while (!text.ends_with(marker.substr(0, length))) --length;
  return length;
}

ReplyParser::ReplyParser(Start start, std::vector<std::string> stops, Sink sink,
                         std::vector<ReasoningTags> tags)
    : state_(start),
      at_start_(start != Start::Verbatim),
      stops_(std::move(stops)),
      sink_(std::move(sink)),
      tags_(std::move(tags)) {
  std::erase(stops_, "");
}

bool ReplyParser::feed(std::string_view bytes) {
  held_ += bytes;
  is_control_.resize(held_.size(), 0);
  return drain(false);
}

bool ReplyParser::feed_control(std::string_view spelling) {
  const auto holds_it = [&](const std::string& stop) { return stop.find(spelling) != stop.npos; };
  if (in_reasoning() || std::ranges::none_of(stops_, holds_it)) return true;
  held_ += spelling;
  is_control_.resize(held_.size(), 1);
  return drain(false);
}

void ReplyParser::finish() {
  held_.resize(held_.size() - unfinished_character(held_));
  drain(true);
}

ReplyParser::Opening ReplyParser::would_open_reasoning(std::string_view bytes) const {
  std::string text = held_ + std::string(bytes);
  text.erase(0, text.find_first_not_of(spaces));
  Opening best = Opening::No;
  for (const ReasoningTags& tags : tags_) {
    if (text.starts_with(tags.start)) return Opening::Yes;
    if (tags.start.starts_with(text)) best = Opening::Perhaps;
  }
  return best;
}

size_t ReplyParser::bytes_of_reasoning(std::string_view bytes) const {
  const size_t tag = (held_ + std::string(bytes)).find(end_tag());
  return tag == std::string::npos ? bytes.size() : tag + end_tag().size() - held_.size();
}

void ReplyParser::start_answer() {
  drop(held_.size());
  state_ = Start::Verbatim;
  at_start_ = false;
}

bool ReplyParser::drain(bool at_end) {
  if (state_ == Start::Undecided) {
    skip_leading_space();
    const Opening opening = would_open_reasoning("");
    if (opening == Opening::Perhaps && !at_end) return true;
    state_ = opening == Opening::Yes ? Start::Reasoning : Start::Verbatim;
    if (opening == Opening::Yes) {
      std::erase_if(tags_, [&](const auto& tags) { return !held_.starts_with(tags.start); });
      drop(tags_.front().start.size());
    }
  }
  if (state_ == Start::Reasoning && !drain_reasoning(at_end)) return true;
  return drain_answer(at_end);
}

bool ReplyParser::drain_reasoning(bool at_end) {
  skip_leading_space();
  const size_t tag = held_.find(end_tag());
  size_t end = tag;
  if (tag == std::string::npos) {
    end = held_.size();
    if (!at_end) end -= std::max(overlap(held_, end_tag()), unfinished_character(held_));
  }
  // Space waits for a later word, so that none ends the reasoning.
  emit(Channel::Reasoning, std::string_view(held_).substr(0, end).find_last_not_of(spaces) + 1);
  if (tag == std::string::npos) return false;
  drop(held_.find(end_tag()) + end_tag().size());
  state_ = Start::Verbatim;
  at_start_ = true;
  return true;
}

bool ReplyParser::drain_answer(bool at_end) {
  skip_leading_space();
  size_t stop_at = std::string::npos, waiting = unfinished_character(held_);
  for (const std::string& stop : stops_) {
    if (const size_t at = held_.find(stop); at < stop_at) {
      stop_at = at;
      stop_found_ = stop;
    }
    waiting = std::max(waiting, overlap(held_, stop));
  }
  if (stop_at == std::string::npos) {
    emit(Channel::Answer, held_.size() - (at_end ? 0 : waiting));
    return true;
  }
  emit(Channel::Answer, stop_at);
  drop(held_.size());
  return false;
}

void ReplyParser::emit(Channel channel, size_t size) {
  if (size == 0) return;
  const std::string_view bytes = std::string_view(held_).substr(0, size);
  std::string text;
  for (size_t at = 0; at < size;) {
    const utf8::Character character = utf8::decode(bytes, at);
    if (is_control_[at] == 0)
      text += character.code < 0 ? "\uFFFD" : bytes.substr(at, character.size);
    at += character.size;
  }
  drop(size);
  if (text.empty()) return;
  at_start_ = false;
  sink_(channel, text);
}

void ReplyParser::drop(size_t size) {
  held_.erase(0, size);
  is_control_.erase(0, size);
}

void ReplyParser::skip_leading_space() {
  if (at_start_) drop(held_.find_first_not_of(spaces));
}

}  // namespace gannet
