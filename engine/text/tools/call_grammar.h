#pragma once

#include "engine/text/tokenizer/tokenizer.h"
#include "engine/text/tools/call_format.h"
#include "engine/text/tools/tools.h"

namespace gannet {

// GBNF for a reply's calls, from the first opener to the end. With `answer_schema`, an answer that
// fits that is allowed in their place. A tool whose schema no grammar can hold takes any values.
std::string call_grammar(const CallFormat& format, const ToolUse& use, const Tokenizer& tokenizer,
                         std::string_view answer_schema = {});

}  // namespace gannet
