#include "models/head_files.h"

#include <algorithm>

namespace gannet {

bool has_draft_head(const gguf::File& file) {
  return std::ranges::any_of(file.tensors(), [](const gguf::Tensor& tensor) {
    return tensor.name.ends_with(".nextn.eh_proj.weight");
  });
}

bool is_only_a_draft_head(const gguf::File& file) {
  return has_draft_head(file) && file.find("blk.0.attn_norm.weight") == nullptr;
}

std::vector<std::filesystem::path> head_files_beside(const std::filesystem::path& model) {
  namespace fs = std::filesystem;
  const fs::path folder = model.parent_path();
  std::vector<fs::path> found;
  std::error_code unlisted;  // A folder that cannot be listed has none.
  for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder, unlisted)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with("mtp-") && name.ends_with(".gguf") && name != model.filename()) {
      found.push_back(folder / name);
    }
  }
  const std::string likeliest = "mtp-" + model.filename().string();
  std::ranges::sort(found, {}, [&](const fs::path& path) {
    const std::string name = path.filename().string();
    return std::pair(likeliest.end() - std::ranges::mismatch(likeliest, name).in1, name);
  });
  return found;
}

}  // namespace gannet
