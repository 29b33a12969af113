// A chat for people to read.
#pragma once

#include "engine/chat/conversation.h"
#include "engine/files/atomic_file.h"

namespace gannet::app {

// Shows the last turns on stderr, much as they first looked, but with long messages shortened.
void show_turns(const Transcript& transcript, int count, bool draws_markdown);

inline constexpr FileKind markdown_chat{"a chat that gannet wrote as Markdown",
                                        "<!-- gannet chat 1 -->\n", true};
std::string to_markdown(const Transcript& transcript);

}  // namespace gannet::app
