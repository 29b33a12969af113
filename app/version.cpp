#include "app/version.h"

namespace gannet::app {

std::string_view version() { return GANNET_VERSION; }

}  // namespace gannet::app
