// Matches a checkpoint's tensors to those of a GGUF file.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "engine/files/convert/safetensors.h"
#include "engine/files/quantize/quantize.h"

namespace gannet::convert {

// Gives, for a place along an axis of a GGUF tensor, the place in the checkpoint's.
using Order = std::function<int64_t(int64_t)>;

// How a GGUF tensor differs from its source. What is empty changes nothing.
struct Change {
  Order rows;  // A vector's values count as its rows.
  Order columns;
  int64_t row_count = 0;  // If it has only some of the rows.
  std::function<float(float)> values;
};

// Names here are Llama's: those of the other families are read as if they were.
//
// A PEFT adapter has only a pair of narrow matrices for some of the linear layers. Its planner
// takes the same calls, and passes over all else.
class TensorPlanner {
 public:
  using Shape = std::vector<int64_t>;  // As the checkpoint has it: the contiguous axis last.

  // `pair_factor` is set for an adapter. Given a pair's rank, it gives a factor on its product.
  TensorPlanner(std::string folder, const Checkpoint& checkpoint,
                std::function<double(int64_t)> pair_factor = {});

  bool is_adapter() const { return bool(pair_factor_); }
  bool has(const std::string& source) const { return checkpoint_.contains(source); }
  int64_t length(const std::string& source, size_t axis) const;
  bool are_equal(const std::string& source, const std::string& other) const;
  void pass_over(const std::string& source) { used_.insert(source); }

  void plan(const std::string& source, std::string name, const Shape& shape,
            const Change& change = {});
  // These two take names without `.weight`.
  void plan_matrix(const std::string& source, const std::string& name, int64_t rows,
                   int64_t columns, const Change& change = {});
  void plan_embedding(const std::string& source, const std::string& name, int64_t rows,
                      int64_t columns);
  // `source` is the experts' own prefix. It returns their width.
  int64_t plan_experts(const std::string& source, const std::string& prefix, int64_t count,
                       int64_t width);

  // Throws if a tensor is left over.
  std::vector<quantizing::SourceTensor> finish(std::string_view architecture);

 private:
  const StoredTensor& find(const std::string& source) const;
  const StoredTensor& take(const std::string& source, const Shape& shape);
  void plan_b(const std::string& source, const std::string& name, int64_t rows, int64_t rank,
              const Change& change);
  void plan_joined_experts(const std::string& source, std::string name, const Shape& each,
                           int64_t count, int parts, int part, bool is_transposed);

  std::string folder_;
  Checkpoint checkpoint_;
  std::function<double(int64_t)> pair_factor_;
  std::set<std::string> used_;
  std::vector<quantizing::SourceTensor> planned_;
};

}  // namespace gannet::convert
