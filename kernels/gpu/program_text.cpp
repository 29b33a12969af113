#include "kernels/gpu/program_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace gannet::gpu {
namespace {

constexpr std::pair<Constant, std::string_view> constant_names[] = {
#define CONSTANT(id, name) {name, #name},
#include "kernels/gpu/source/constants.inc"
#undef CONSTANT
};

// Appends a file with its includes in place, and marks that keep a compiler's log true to the
// files.
void append_file(const std::string& name, std::string& text) {
  constexpr std::string_view include = "#include \"";
  std::istringstream lines(source_files().at(name));
  text += fmt::format("#line 1 \"{}\"\n", name);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with(include)) {
      append_file(line.substr(include.size(), line.rfind('"') - include.size()), text);
      line = fmt::format("#line {} \"{}\"", number + 1, name);
    }
    text += line + '\n';
  }
}

}  // namespace

std::string program_text(const Launch& launch, int subgroup, const std::vector<std::string>& macros,
                         const std::string& prelude) {
  std::string text;
  for (const std::string& macro : macros) text += fmt::format("#define {}\n", macro);

  const std::string& name = launch.kernel.name;
  const size_t dot = name.find('.');
  if (dot != std::string::npos) {
    std::string variant = name.substr(dot + 1);
    std::ranges::transform(variant, variant.begin(), [](char c) { return char(std::toupper(c)); });
    text += fmt::format("#define {}\n", variant);
  }

  Constants constants = launch.kernel.constants;
  constants[SUBGROUP] = subgroup;
  for (const auto& [id, macro] : constant_names) {
    text += fmt::format("#undef {0}\n#define {0} {1}u\n", macro, constants[id]);
  }

  text += fmt::format("#define ADDRESSES {}\n#define EACH_ADDRESS(use)",
                      launch.arguments.address_count);
  for (int i = 0; i < launch.arguments.address_count; ++i) text += fmt::format(" use({})", i);
  text += '\n';

  append_file(prelude, text);
  append_file("common.inc", text);
  append_file(name.substr(0, dot) + ".kernel", text);
  return text;
}

}  // namespace gannet::gpu
