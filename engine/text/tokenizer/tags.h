#pragma once

#include <string_view>

namespace gannet {

// A tag is a token that gives a prompt its structure. Files mark many tags, such as <think>, only
// as user-defined, as they do words and runs of spaces, so the spelling has to tell them apart.

// A name in angle or square brackets that is not an element of HTML.
bool is_shaped_like_a_tag(std::string_view spelling);

// Letters mixed with signs, such as "### User:". That is a tag if a chat template writes it.
bool may_be_a_tag(std::string_view spelling);

}  // namespace gannet
