#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/text/jinja/value.h"
#include "engine/text/tools/call_format.h"

namespace gannet {

inline bool is_system(std::string_view role) { return role == "system" || role == "developer"; }

// How far the messages are rearranged for a template, from the least to the most.
enum class Arrangement {
  AsGiven,
  // Empty replies and system messages go, later system messages become the user's, and neighbours
  // of one role are joined.
  SystemFirst,
  NoSystem,  // The same, and the system messages at the start become the user's too.
};

// The roles whose content a template takes only as a list of parts, [{"type": "text", "text":
// ...}].
struct PartsWanted {
  bool system = false, assistant = false, others = false;

  bool wanted_for(std::string_view role) const {
    if (is_system(role)) return system;
    return role == "assistant" ? assistant : others;
  }
};

// A conversation as a template is given it. The text of each message has a mark of its own, by
// which a rendering shows whether all of it came through. It points into `messages`.
class TemplateInput {
 public:
  TemplateInput(std::span<const Message> messages, Arrangement arrangement, PartsWanted parts,
                const CallFormat& calls);

  const jinja::Value& value() const { return value_; }
  // Throws, naming the first message that `prompt` lacks in whole or in part. White space may go.
  void expect_all_in(const MarkedText& prompt) const;

 private:
  std::span<const Message> messages_;
  std::vector<size_t> lengths_;  // Of each message: its sealed characters, less white space.
  jinja::Value value_;
};

}  // namespace gannet
