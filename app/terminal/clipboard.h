#pragma once

#include <string>

namespace gannet::app {

// Through the desktop's own program if there is one, and then it returns true. Otherwise it asks
// the terminal, which works over ssh too, but may not listen.
bool copy_to_clipboard(const std::string& text);

}  // namespace gannet::app
