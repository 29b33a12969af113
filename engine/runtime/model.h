#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "kernels/device.h"

namespace gannet {

struct ModelInfo {
  std::string file;          // For messages.
  std::string architecture;  // As GGUF names it: "llama", "qwen35".
  int layers = 0;
  int vocabulary_size = 0;  // The width of a row of logits.
  int trained_context = 0;
  int64_t parameters = 0;      // Of the tensors in use.
  size_t weight_bytes = 0;     // Likewise, as the file stores them.
  size_t bytes_per_token = 0;  // The weights that generating a token reads.
  bool recurrent = false;      // It has state that can go back only to a snapshot.
  bool quantized = false;      // Some matrix is.
  uint64_t fingerprint = 0;    // Of its settings and a sample of each tensor.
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

}  // namespace gannet
