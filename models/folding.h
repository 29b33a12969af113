// Some files, to quantize better, fold a Hadamard transform into their matrices, and say so in the
// keys `prism.hadamard.*`. Such a matrix needs the same transform of its input.
#pragma once

#include <map>
#include <set>
#include <string_view>
#include <tuple>

#include "models/loader.h"

namespace gannet {

class Folding {
 public:
  Folding(Loader& file, Graph& graph);  // Without the keys, nothing is folded.

  Value input_for(const Weight& weight, Value input);  // Matrices of one input share the result.
  Value unfold_embedding(Value rows);
  // Whether that output matrix of a delta net wants the value heads of each key head side by side.
  bool groups_value_heads(const std::string& tensor) const {
    return groups_value_heads_ && folded_.contains(tensor);
  }
  void refuse_unused_names() const;  // Once the graph is whole.

 private:
  void read_names(bool tied_output);
  void read_signs();
  Vector signs_for(int width);

  Loader& file_;
  Graph& graph_;
  int block_size_ = 0;
  bool folds_embedding_ = false;
  bool groups_value_heads_ = false;
  bool has_signs_ = false;
  std::set<std::string_view> folded_, used_;                       // The names of tensors.
  std::map<int64_t, Vector> signs_;                                // By their number.
  std::map<std::tuple<Buffer*, size_t, int, int>, Value> inputs_;  // By view and matrix columns.
};

}  // namespace gannet
