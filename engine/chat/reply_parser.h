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

// Sorts a reply's bytes, as they come, into reasoning and answer. It holds back only what may yet
// turn out to be part of a character, a tag or a stop string, and passes on valid UTF-8.
class ReplyParser {
 public:
  enum class Start {
    Undecided,  // The reply may open with reasoning. Space before either part is dropped.
    Reasoning,  // The prompt has opened it.
    Verbatim,   // All is the answer.
  };
  using Sink = std::function<void(Channel, std::string_view)>;

  ReplyParser(Start start, std::vector<std::string> stops, Sink sink, ReasoningTags tags = {});

  // Returns false at a stop string in the answer, which is dropped with all that follows it.
  bool feed(std::string_view bytes);
  void finish();  // Passes on what is held back.
  bool in_reasoning() const { return state_ == Start::Reasoning; }

 private:
  bool drain(bool at_end);
  bool drain_reasoning(bool at_end);  // Returns whether the reasoning is over.
  bool drain_answer(bool at_end);
  void emit(Channel channel, size_t size);
  void skip_leading_space();

  Start state_;
  bool at_start_;  // Of the reasoning or the answer.
  std::vector<std::string> stops_;
  Sink sink_;
  ReasoningTags tags_;
  std::string held_;
};

}  // namespace gannet
