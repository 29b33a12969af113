#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/blueprint.h"

namespace gannet {

// Reads an architecture's keys, and lists its tensors in a blueprint. Keys are named without the
// architecture's prefix. What is missing, out of range or of the wrong shape is an error.
class Loader {
 public:
  static constexpr int64_t any = -1;  // For an axis whose length the tensor itself says.

  // `head_file` has the draft head, if one is wanted. It may be `file` itself.
  Loader(const gguf::File& file, std::string_view architecture, const gguf::File* head_file);

  int experts() const { return experts_; }
  int layers() const { return info_.layers; }  // Without those that only draft tokens.

  // A key without a fallback is required.
  int count(std::string_view key, std::optional<int> fallback = {}, int least = 1);
  int count_in_layer(std::string_view key, int layer, std::optional<int> fallback = {},
                     int least = 1);
  float real(std::string_view key, std::optional<float> fallback = {});  // Never negative.
  std::string_view text(std::string_view key, std::string_view fallback);
  void pass_over_key(std::string_view key) { obey(full_key(key)); }  // It is of no use here.
  // For keys of other prefixes: marks one as read, and gives back its whole name for metadata().
  const std::string& obey(std::string whole_key) {
    return *read_keys_.insert(std::move(whole_key)).first;
  }
  const gguf::Metadata& metadata() const { return file_.metadata(); }

  bool has(std::string_view tensor) const { return find(tensor) != nullptr; }
  StoredMatrix matrix(std::string_view name, int64_t columns, int64_t rows, int64_t count = 1);
  // NAME.weight, with the factors of NAME.scale if the file has that.
  StoredMatrix scaled_matrix(const std::string& name, int64_t columns, int64_t rows,
                             int64_t count = 1);
  // Gemma 4's `per_layer_token_embd`. A file named no-ple-NAME has that beside it, in ple-NAME.
  StoredMatrix layer_embedding(int64_t columns, int64_t rows);
  const gguf::File& open_beside(const std::filesystem::path& path);  // The model depends on it too.
  bool is_for_another_task(std::string_view tensor) const;
  void pass_over(std::string_view tensor);  // If it is there, it is known and of no use.
  std::vector<float> values(std::string_view name, const std::vector<int64_t>& shape);

  const Weight& add(const StoredMatrix& stored, Device::Use use = Device::Use::Product);
  const Weight& add_experts(const StoredMatrix& stored, int used);  // By each token.
  Vector add(std::span<const float> values);
  Vector vector(std::string_view tensor, const std::vector<int64_t>& shape) {
    return add(values(tensor, shape));
  }

  void note_change(std::string_view change) { info_.changes += change; }

  bool wants_head() const { return head_file_ != nullptr; }
  // Takes the model's graph. The layer that is read from then on, and the graph that finish() gets,
  // are the draft head's.
  void begin_head(Graph model);
  void count_product(const Weight& weight, int used = 1);  // Into the cost of a token.

  // Refuses a file with a key or tensor that was not asked for, and may change the arithmetic.
  Blueprint finish(Graph last);

 private:
  const gguf::Tensor* find(std::string_view tensor) const;
  ModelInfo& counted() { return blueprint_.head ? blueprint_.head->info : info_; }
  std::string full_key(std::string_view key) const;
  int checked_count(std::string_view key, std::optional<int64_t> value, int least);
  const gguf::Tensor& open(std::string_view name, const std::vector<int64_t>& shape);
  const Weight& add(const StoredMatrix& stored, Device::Use use, int used);
  bool is_draft_layer(int block) const;

  const gguf::File& file_;
  const gguf::File* head_file_;
  const gguf::File* embedding_file_ = nullptr;  // If the layers' embeddings are kept apart.
  Blueprint blueprint_;
  ModelInfo& info_ = blueprint_.info;
  int experts_ = 0;
  int draft_layers_ = 0;
  std::set<const gguf::Tensor*> opened_;
  std::set<std::string, std::less<>> read_keys_;
};

}  // namespace gannet
