#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "kernels/device.h"
#include "kernels/error.h"

namespace gannet {

struct ModelInfo {
  std::string file;          // For messages.
  std::string architecture;  // As GGUF names it: "llama", "qwen35".
  int layers = 0;
  int vocabulary_size = 0;  // The width of a row of logits.
  int trained_context = 0;
  int64_t parameters = 0;       // Of the tensors in use.
  size_t weight_bytes = 0;      // Likewise, as the file stores them.
  size_t bytes_per_token = 0;   // The weights that generating a token reads.
  int64_t flops_per_token = 0;  // In products with those.
  bool recurrent = false;       // It has state that needs a snapshot to go back far.
  bool quantized = false;       // Some matrix is.
  uint64_t fingerprint = 0;     // Of its settings and a sample of each tensor.
};

// What a graph's commands point into.
struct Parameters {
  std::vector<std::unique_ptr<Weight>> weights;
  std::vector<std::unique_ptr<Buffer>> vectors;
};

// A graph with its weights on one device, which must outlive it. See models/registry.h.
class Model {
 public:
  Model(Device& device, ModelInfo info, Parameters parameters, Graph graph)
      : device_(device),
        info_(std::move(info)),
        parameters_(std::move(parameters)),
        graph_(std::move(graph)) {}

  Device& device() const { return device_; }
  const ModelInfo& info() const { return info_; }
  const Graph& graph() const { return graph_; }

 private:
  Device& device_;
  ModelInfo info_;
  Parameters parameters_;
  Graph graph_;
};

// Runs `work`, and makes its errors start with the name of the model's file.
template <typename Work>
auto naming_file(const std::string& file, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail("{}: not enough memory", file);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(file + ": ")) throw;
    fail("{}: {}", file, error.what());
  }
}

// Folds bytes into a hash, which is the same wherever the C++ library is.
inline uint64_t hash_more(uint64_t hash, std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return hash * 0x9e3779b97f4a7c15 + std::hash<std::string_view>()(text);
}

}  // namespace gannet
