// Ignoring a key that changes the arithmetic gives plausible, wrong text.
#pragma once

#include <set>
#include <string>

#include "engine/files/gguf/metadata.h"

namespace gannet {

// Refuses a key that is not among those `read`, unless it is known to leave the arithmetic alone.
void refuse_unread_keys(const gguf::Metadata& keys, std::string_view architecture,
                        const std::set<std::string, std::less<>>& read);

}  // namespace gannet
