#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace gannet {

struct ReasoningTags {
  std::string_view start = "<think>";
  std::string_view end = "</think>";
};

enum class Channel { Reasoning, Answer };

// The length of the longest end of `text` that is a start of `marker`.
size_t overlap(std::string_view text, std::string_view marker);

// Sorts a reply's bytes, as they come, into reasoning and answer. It holds back only what may yet
// turn out to be part of a character, a tag or a stop string, and passes on valid UTF-8.
class ReplyParser {
 public:
  enum class Start {
    Undecided,  // The reply may open with reasoning. Space before either part is dropped.
    Reasoning,  // The prompt has opened it, with the first of the tags.
    Verbatim,   // All is the answer.
  };
  using Sink = std::function<void(Channel, std::string_view)>;

  // The reasoning may be within any one pair of `tags`.
  ReplyParser(Start start, std::vector<std::string> stops, Sink sink,
              std::vector<ReasoningTags> tags = {{}});

  // Returns false at a stop string in the answer, which is dropped with all that follows it.
  bool feed(std::string_view bytes);
  // Likewise for the spelling of a control token, which is not passed on. It counts only for a stop
  // string that holds the whole of it.
  bool feed_control(std::string_view spelling);
  void finish();  // Passes on what is held back.

  std::string_view held() const { return held_; }
  const std::string& stop_found() const { return stop_found_; }
  bool is_undecided() const { return state_ == Start::Undecided; }
  bool in_reasoning() const { return state_ == Start::Reasoning; }
  std::string_view own_start_tag() const { return tags_.back().start; }  // While undecided.
  std::string_view end_tag() const { return tags_.front().end; }         // While in reasoning.

  // These let a grammar bind every byte of the answer, and none of the reasoning.
  enum class Opening { No, Perhaps, Yes };
  Opening would_open_reasoning(std::string_view bytes) const;  // While undecided.
  size_t bytes_of_reasoning(std::string_view bytes) const;     // While in it. The end tag counts.
  void start_answer();  // What is held is dropped, and the answer will keep its leading space.

 private:
  bool drain(bool at_end);
  bool drain_reasoning(bool at_end);  // Returns whether the reasoning is over.
  bool drain_answer(bool at_end);
  void emit(Channel channel, size_t size);
  void drop(size_t size);
  void skip_leading_space();

  Start state_;
  bool at_start_;  // Of the reasoning or the answer.
  std::vector<std::string> stops_;
  std::string stop_found_;
  Sink sink_;
  std::vector<ReasoningTags> tags_;
  std::string held_;
  std::string is_control_;  // For each byte held, 1 if it spells a control token.
};

}  // namespace gannet
