#pragma once

#include <string>

namespace gannet {

struct Message {
  std::string role;  // "system", "user", "assistant" or "tool".
  std::string content;
  std::string reasoning;  // What an assistant thought first, without its tags.

  bool operator==(const Message&) const = default;
};

}  // namespace gannet
