#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/text/tools/call_format.h"
#include "engine/text/tools/tools.h"

namespace gannet {

// The calls that a reply may make.
struct CallRules {
  CallFormat format;
  std::vector<Tool> tools;
  std::string grammar;  // It binds the reply from its first opener on. Empty if another does.
  bool is_required = false;
};

// Sorts an answer, as it comes, into text and calls. A call is passed on as soon as it closes, with
// a new id. What opens like a call and is none stays text. Space around calls is dropped.
class CallReader {
 public:
  using TextSink = std::function<void(std::string_view)>;
  using CallSink = std::function<void(ToolCall)>;

  // `rules` must outlive it.
  CallReader(const CallRules& rules, TextSink on_text, CallSink on_call)
      : rules_(rules), on_text_(std::move(on_text)), on_call_(std::move(on_call)) {}

  void feed(std::string_view text);
  void finish();
  // The call that has opened and not yet closed, from its opener on; empty if there is none.
  std::string_view open_call() const;

 private:
  bool find_opener();
  bool find_closer();
  bool take_calls(size_t end);
  void emit(size_t size);

  const CallRules& rules_;
  TextSink on_text_;
  CallSink on_call_;
  std::string held_;
  size_t opener_at_ = std::string::npos;  // In `held_`, where only space comes before it.
  size_t searched_ = 0;                   // No closer before this ends the call.
  bool has_text_ = false;
  bool follows_call_ = false;
};

std::string random_id(std::string_view prefix);  // With 24 letters and digits after it.

}  // namespace gannet
