// LoRA adapters. One adds b . (a . x) to a matrix's product, where a and b are narrow. The matrix
// itself stays as its file has it, so it may be quantized.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "models/loader.h"
#include "models/registry.h"

namespace gannet {

class Adapters {
 public:
  Adapters(Loader& file, Graph& graph, std::span<const AdapterChoice> choices);

  // Each returns `plain`, which is what the matrix alone gives, with what the adapters add to it.
  Value adapt_product(Value plain, const Weight& base, Value input, Value experts = {});
  Value adapt_lookup(Value plain, const Weight& table);
  void refuse_unused_tensors() const;  // Once the graph is whole.

 private:
  struct Adapter {
    const gguf::File& file;
    float scale;
    float alpha;
  };
  // One adapter's pair for one matrix.
  struct Term {
    std::vector<float> a, b;
    int rank;
    float factor;
    int first_row;  // In b, of the matrix's rows.
    int b_rows;
    const gguf::Tensor* source;
  };

  std::vector<Term> terms_for(const Weight& base, bool is_lookup);
  const Weight& joined_b(std::span<const Term> terms, const Weight& base, bool is_lookup, int used);

  Loader& file_;
  Graph& graph_;
  std::vector<Adapter> adapters_;
  std::set<const gguf::Tensor*> used_;
};

}  // namespace gannet
