#pragma once

#include <string>

#include "engine/files/gguf/file.h"
#include "engine/files/hub/choice.h"
#include "engine/files/hub/remote.h"

namespace gannet::hub {

// A model on the hub as its headers alone describe it: true keys, names, shapes and formats, but
// made-up values. Errors start with the repository and the path.
gguf::File preview(Remote& remote, const Parts& parts);

}  // namespace gannet::hub
