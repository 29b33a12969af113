// Chat formats by the names that llama.cpp gives them, for files whose own template is absent or
// wrong.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gannet {

std::string built_in_template(std::string_view name);  // As Jinja. Empty for an unknown name.
std::vector<std::string_view> built_in_template_names();

}  // namespace gannet
