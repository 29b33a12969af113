// Which of a repository's files make up the model that was asked for.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gannet::hub {

// A whole GGUF model: the paths of its parts, in order.
using Parts = std::vector<std::string>;

// The GGUF files among `paths`, grouped. A split one with a part missing is left out.
std::vector<Parts> find_ggufs(std::span<const std::string> paths);
// False for projectors, draft heads and importance matrices.
bool is_language_model(const Parts& gguf);

// The language model whose path has `tag` as a whole word, in any letter case; of several, the one
// with the shortest path. An empty tag means Q4_K_M, else Q8_0, else any. Null if there is none.
const Parts* choose(std::span<const Parts> ggufs, std::string_view tag);
// Whether choose() would give `gguf` out of any repository that has it, barring a second file of
// the very same quantization.
bool is_sure_choice(const Parts& gguf, std::string_view tag);
// A tag for which choose() gives `gguf`: its quantization, where that is enough.
std::string tag_of(std::span<const Parts> ggufs, const Parts& gguf);

// What the converter needs of `paths`, with the weights last; nothing if some of it is missing.
std::vector<std::string> find_checkpoint(std::span<const std::string> paths);

}  // namespace gannet::hub
