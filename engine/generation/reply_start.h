#pragma once

#include <vector>

#include "engine/generation/reply.h"
#include "engine/text/tokenizer/tokenizer.h"

namespace gannet {

// Whether a reply has reasoning, or may have, and the tags that it would be within.
struct ReplyStart {
  ReplyParser::Start state = ReplyParser::Start::Verbatim;
  std::vector<ReasoningTags> tags;
};

ReplyStart reply_start(const MarkedText& prompt, const Tokenizer& tokenizer,
                       const ReplySettings& settings);

}  // namespace gannet
