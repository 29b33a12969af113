// gpt-oss writes a reply as several messages. Each has a header, which names its channel:
//
//   <|channel|>analysis<|message|>REASONING<|end|><|start|>assistant<|channel|>final<|message|>ANSWER
//
// A header with `to=functions.NAME`, before or after the channel, makes its message a call.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/generation/reply_parser.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

// Takes the headers out, so that what is left reads as other families' replies do: reasoning
// between `tags`, then the answer, then any call from its opener on.
class ChannelReader {
 public:
  static constexpr ReasoningTags tags{"<|channel|>analysis<|message|>", "<|end|>"};
  static constexpr std::string_view next_message = "<|end|><|start|>assistant";
  enum class Calls { Forbidden, Allowed, Required };

  static bool suits(const Tokenizer& tokenizer);
  explicit ChannelReader(Calls calls) : calls_(calls) {}

  bool in_header() const { return state_ == State::Header; }
  bool in_answer() const { return state_ == State::Answer || state_ == State::Call; }
  // What must be written in place of this next part of a header. Empty if it may stand.
  std::string correction(std::string_view part) const;
  // `spelling` is that of the next token, and `text` is the same unless that is a control token.
  std::string read(std::string_view spelling, std::string text);

 private:
  enum class State { Header, Reasoning, Answer, Call };

  Calls calls_;
  State state_ = State::Header;
  std::string header_;
  bool may_reason_ = true;  // Only the first message may.
};

}  // namespace gannet
