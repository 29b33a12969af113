#pragma once

#include <string_view>

namespace gannet::app {

std::string_view version();

}  // namespace gannet::app
