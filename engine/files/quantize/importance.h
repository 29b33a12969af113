// An importance matrix says how much each column of a model's matrices matters: the mean square of
// the inputs that it met on some text.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace gannet::quantizing {

struct Importance {
  std::string source;  // For messages.
  // By a tensor's name. A stack has a run of columns for each matrix, all 0 if it met no input.
  std::map<std::string, std::vector<float>, std::less<>> mean_squares;
};

// Reads what llama-imatrix wrote, as GGUF or in its older form.
Importance read_importance(const std::filesystem::path& path);

}  // namespace gannet::quantizing
