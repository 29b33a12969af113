#include "engine/state/rings.h"

#include <algorithm>
#include <climits>

#include "kernels/base/arithmetic.h"

namespace gannet {
namespace {

int widest_window(const Graph& graph) {
  int window = 0;
  for (const CachePlaceholder& cache : graph.caches()) window = std::max(window, cache.kept);
  return window;
}

}  // namespace

// Room beyond the window holds a step, and lets a short reply be taken back without a copy.
int ring_size(const Graph& graph, int batch) {
  constexpr int64_t least_room = 512, most = INT_MAX - KvCache::page_positions;
  const int window = widest_window(graph);
  const int64_t positions = std::min(window + std::max<int64_t>(batch, least_room), most);
  return window == 0 ? 0 : int(round_up(positions, KvCache::page_positions));
}

Rings::Rings(const Model& model, const Buffers& caches, int batch)
    : caches_(caches),
      window_(widest_window(model.graph())),
      size_(ring_size(model.graph(), batch)) {
  for (const CachePlaceholder& cache : model.graph().caches()) {
    if (cache.kept > 0) rings_.push_back({cache.index, &model.device_of(cache)});
  }
}

size_t Rings::copy_bytes() const {
  size_t bytes = 0;
  for (const auto& copy : copies_) bytes += copy->bytes();
  return bytes;
}

void Rings::advance(int length, int end) {
  if (size_ == 0 || end <= size_) return;
  const int floor = std::max(floor_, end - size_ + window_ - 1);
  if (mark_ > 0 && mark_ >= floor_ && mark_ < floor) {
    while (copies_.size() < rings_.size()) {
      const Ring& ring = rings_[copies_.size()];
      copies_.push_back(
          ring.device->allocate(caches_[ring.cache]->bytes(), Device::Reader::Device));
    }
    for (size_t i = 0; i < rings_.size(); ++i)
      rings_[i].device->copy(*caches_[rings_[i].cache], *copies_[i]);
    copied_floor_ = floor_;
    copied_length_ = length;
  }
  floor_ = floor;
}

int Rings::rewind(int length) {
  if (length < floor_ && copied_length_ > 0 && length >= copied_floor_) {
    for (size_t i = 0; i < rings_.size(); ++i)
      rings_[i].device->copy(*copies_[i], *caches_[rings_[i].cache]);
    floor_ = copied_floor_;
    length = std::min(length, copied_length_);
  } else if (length < floor_) {
    reset();
    return 0;
  }
  copied_length_ = std::min(copied_length_, length);
  mark_ = std::min(mark_, length);
  return length;
}

void Rings::reset(int floor) {
  floor_ = floor;
  mark_ = copied_floor_ = copied_length_ = 0;
}

}  // namespace gannet
