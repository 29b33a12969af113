// The lines of backticks or tildes that Markdown puts around code.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gannet::app {

struct Fence {
  std::string mark;  // Such as ```.
  size_t indent;
  std::string language;

  static std::optional<Fence> read(std::string_view line);
  bool is_closed_by(std::string_view line) const;
  std::string_view code_of(std::string_view line) const;  // Without the fence's own indent.
};

struct CodeBlock {
  std::string code;
  std::optional<Fence> open_fence;  // If the text ends within the block.
};

std::optional<CodeBlock> last_code_block(std::string_view text);

}  // namespace gannet::app
