// Matrices of one input, which a file may store apart or as the rows of one tensor.
#pragma once

#include <string>
#include <vector>

#include "models/loader.h"

namespace gannet {

struct Projection {
  StoredMatrix stored;
  std::vector<float> bias;  // Empty for none.

  // Takes `count` rows of every `every`, starting at row `first`.
  Projection periodic_rows(int first, int count, int every) const;
};

// NAME.bias, or nothing if the file lacks that.
std::vector<float> load_bias(Loader& file, const std::string& name, int64_t rows);

// A joined tensor is cut as it loads, so both forms give the same commands. The matrices and their
// biases need not be in the same form.
struct JoinedProjections {
  struct Part {
    std::string name;
    int64_t rows;
  };
  std::string name;
  int64_t columns;
  std::vector<Part> parts;  // In the order of their rows.

  Projection load(Loader& file, size_t part) const;
};

}  // namespace gannet
