#include "app/chat/paths.h"

#include <algorithm>

#include "kernels/platform/folders.h"
#include "kernels/platform/system.h"

namespace gannet::app {
namespace fs = std::filesystem;

std::string typed_path(std::string text) {
  if (text.size() >= 2 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0]) {
    text = text.substr(1, text.size() - 2);
  }
  return text == "-" ? "./-" : expand_home(text).string();
}

std::vector<std::string> complete_path(const std::string& start) {
  const std::string folder = start.substr(0, start.rfind('/') + 1);
  const std::string stem = start.substr(folder.size());
  std::vector<std::string> choices;
  std::error_code unreadable;
  for (const auto& entry :
       fs::directory_iterator(folder.empty() ? "." : typed_path(folder), unreadable)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(stem) || (stem.empty() && name.starts_with('.'))) continue;
    choices.push_back(folder + name + (entry.is_directory(unreadable) ? "/" : ""));
  }
  std::ranges::sort(choices);
  return choices;
}

std::vector<std::string> matching_files(const std::string& pattern) {
  constexpr int deepest = 16;
  const size_t any_depth = pattern.find("**/");
  std::vector<std::string> files;
  if (any_depth == std::string::npos) {
    files = expand_pattern(pattern);
  } else {
    std::string folders = pattern.substr(0, any_depth);
    for (int depth = 0; depth < deepest; ++depth, folders += "*/") {
      const auto level = expand_pattern(folders + pattern.substr(any_depth + 3));
      files.insert(files.end(), level.begin(), level.end());
    }
  }
  std::erase_if(files, [](const std::string& path) { return !fs::is_regular_file(path); });
  std::ranges::sort(files);
  return files;
}

}  // namespace gannet::app
