// A model that has been read and checked, but whose weights are still in its file.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "engine/files/gguf/file.h"
#include "engine/graph/graph.h"
#include "kernels/base/error.h"
#include "kernels/device.h"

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
  std::vector<std::shared_ptr<const MappedFile>> parts;  // Of its file, and its adapters.
  std::string changes;  // What else its arithmetic depends on: adapters' scales, overridden keys.

  uint64_t fingerprint() const;  // Of all that.

  // Weights and the tokenizer are read from the file as they are needed. This throws if it changed.
  void check_file() const {
    for (const auto& part : parts) part->check_unchanged();
  }
};

// Some or all of the rows of a tensor, or of each of its matrices.
struct StoredMatrix {
  // What an adapter may call the matrix that these rows are a part of.
  struct Name {
    std::string tensor;
    int rows;       // Of the whole.
    int first_row;  // Of the part.
  };

  HostMatrix matrix;
  const gguf::Tensor* source = nullptr;
  int run = 0;     // If not 0, `matrix.data` has so many of its rows
  int period = 0;  // in every so many.
  std::vector<Name> names;

  int stored_row(int row) const { return run == 0 ? row : row / run * period + row % run; }
  StoredMatrix rows(int first, int count) const;
  // Takes `count` rows of every `every`, starting at row `first`.
  StoredMatrix periodic_rows(int first, int count, int every) const;
  std::unique_ptr<Weight> upload(Device& device, Device::Use use) const;
  void release() const { source->mapping->release(source->data); }
};

// The graph's weights and vectors are these stand-ins. The file must outlive it.
struct Blueprint {
  struct Matrix : Weight {
    explicit Matrix(const StoredMatrix& rows) : Weight(rows.matrix), stored(rows) {}
    StoredMatrix stored;
  };
  struct Values : Buffer {
    explicit Values(std::span<const float> all)
        : Buffer(all.size_bytes()), values(all.begin(), all.end()) {}
    std::vector<float> values;
  };

  static const StoredMatrix& stored(const Weight* weight) {
    return static_cast<const Matrix*>(weight)->stored;
  }

  // The layer that drafts tokens. Its graph shares the model's embedding table and output matrix.
  struct Head {
    ModelInfo info;  // Its sizes are of its own tensors, and its parts of its own file, if any.
    Graph graph;
  };

  ModelInfo info;
  Graph graph;
  std::optional<Head> head;
  std::vector<std::unique_ptr<Matrix>> matrices;  // By HostMatrix::number.
  std::vector<std::unique_ptr<Values>> vectors;
  std::vector<std::unique_ptr<gguf::File>> other_files;  // Adapters, and tensors kept apart.
};

// Runs `work`, and makes its errors start with the name of the model's file.
template <typename Work>
auto naming_file(const std::string& file, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    fail("{}: not enough memory", file);
  } catch (const DeviceLost&) {
    throw;
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(file + ": ")) throw;
    fail("{}: {}", file, error.what());
  }
}

}  // namespace gannet
