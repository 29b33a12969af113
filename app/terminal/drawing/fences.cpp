#include "app/terminal/drawing/fences.h"

#include <algorithm>
#include <sstream>

namespace gannet::app {

std::optional<Fence> Fence::read(std::string_view line) {
  const size_t indent = line.find_first_not_of(" \t");
  if (indent == line.npos || (line[indent] != '`' && line[indent] != '~')) return std::nullopt;
  const size_t end = std::min(line.find_first_not_of(line[indent], indent), line.size());
  if (end - indent < 3 || line.find(line[indent], end) != line.npos) return std::nullopt;
  Fence fence{std::string(line.substr(indent, end - indent)), indent};
  std::istringstream(std::string(line.substr(end))) >> fence.language;
  return fence;
}

bool Fence::is_closed_by(std::string_view line) const {
  const std::optional<Fence> other = read(line);
  return other && other->mark.starts_with(mark) && other->language.empty() &&
         other->indent < indent + 4;
}

std::string_view Fence::code_of(std::string_view line) const {
  return line.substr(std::min({indent, line.find_first_not_of(" \t"), line.size()}));
}

std::optional<CodeBlock> last_code_block(std::string_view text) {
  std::optional<CodeBlock> block;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (!block || !block->open_fence) {
      if (auto fence = Fence::read(line)) block = {"", std::move(fence)};
    } else if (block->open_fence->is_closed_by(line)) {
      block->open_fence.reset();
    } else {
      block->code.append(block->open_fence->code_of(line)) += '\n';
    }
  }
  return block;
}

}  // namespace gannet::app
