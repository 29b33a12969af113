#pragma once

#include <string>
#include <vector>

namespace gannet {

struct ToolCall {
  std::string id;
  std::string name;
  std::string arguments;  // A JSON object. In a client's history it may be anything.

  bool operator==(const ToolCall&) const = default;
};

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool".
  std::string content;
  std::string reasoning;        // What an assistant thought first, without its tags.
  std::vector<ToolCall> calls;  // An assistant's.
  std::string call_id;          // Of the call that a tool's message answers.
  bool is_cut = false;          // A limit or the user stopped this reply.

  bool operator==(const Message&) const = default;
};

}  // namespace gannet
