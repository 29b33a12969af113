#pragma once

#include <memory>

#include "engine/generation/drafting/drafter.h"

namespace gannet {

// Proposes what followed the longest earlier match of the text's end.
std::unique_ptr<Drafter> make_lookup_drafter();

}  // namespace gannet
