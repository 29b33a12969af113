#pragma once

#include <memory>
#include <vector>

#include "engine/execution/model.h"

namespace gannet {

int ring_size(const Graph& graph, int batch);  // In positions; 0 if there are no rings.

// Knows how far back a sequence can go when some of its caches are rings, which write new positions
// over those that have left their window. Just before the latest mark would be lost, it copies
// them.
class Rings {
 public:
  using Buffers = std::vector<std::unique_ptr<Buffer>>;

  Rings(const Model& model, const Buffers& caches, int batch);

  int size() const { return size_; }
  int floor() const { return floor_; }  // The shortest length whose window is whole.
  size_t copy_bytes() const;

  void mark(int length) { mark_ = length; }
  // Before a step that takes the sequence from `length` to `end`.
  void advance(int length, int end);
  // Returns the length that it could go back to.
  int rewind(int length);
  void reset(int floor = 0);

 private:
  struct Ring {
    size_t cache;
    Device* device;
  };

  const Buffers& caches_;
  std::vector<Ring> rings_;
  int window_ = 0;
  int size_ = 0;
  int floor_ = 0;
  int mark_ = 0;
  Buffers copies_;
  int copied_floor_ = 0;  // The copies serve the lengths from this to the next; 0 for none.
  int copied_length_ = 0;
};

}  // namespace gannet
