// Optional parts of gannet are shared libraries, so that it starts without what they link to.
#pragma once

#include <string>

namespace gannet {

// The address of `gannet_NAME` in the library libgannet-NAME, which is never unloaded. Throws the
// reason if that cannot be had.
void* load_module(const std::string& name);

}  // namespace gannet
