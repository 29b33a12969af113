#include "engine/state/shelf.h"

#include <algorithm>

namespace gannet {

size_t Shelf::add_part(Device& device, size_t item_bytes) {
  parts_.push_back({&device, item_bytes});
  return parts_.size() - 1;
}

size_t Shelf::item_bytes() const {
  size_t bytes = 0;
  for (const Part& part : parts_) bytes += part.item_bytes;
  return bytes;
}

void Shelf::reserve(int more) {
  const int needed = in_use() + more;
  if (needed <= size()) return;
  // A quarter more keeps copies and new plans rare, and idle memory small.
  const int items = std::max(needed, std::min(needed + needed / 4, limit_));
  ++version_;
  for (auto& [device, item_bytes, buffer] : parts_) {
    // A growth that ran out of memory leaves some buffers longer than the rest.
    if (buffer && buffer->bytes() >= items * item_bytes) continue;
    auto longer = device->allocate(items * item_bytes, Device::Reader::Device);
    if (buffer) device->copy(*buffer, 0, *longer, 0, size() * item_bytes);
    buffer = std::move(longer);
  }
  free_.reserve(items);  // So that giving one back cannot throw.
  for (int item = items - 1; item >= size(); --item) free_.push_back(item);
  contents_.resize(items, Contents::Zeros);
}

Shelf::Lease Shelf::take() { return take(Contents::Finite); }
Shelf::Lease Shelf::take_zeroed() { return take(Contents::Zeros); }

Shelf::Lease Shelf::take(Contents worst) {
  reserve(1);
  const int item = free_.back();
  if (contents_[item] > worst) {
    for (const auto& [device, bytes, buffer] : parts_) device->clear(*buffer, item * bytes, bytes);
  }
  contents_[item] = Contents::Finite;
  free_.pop_back();
  return {new int(item), [this](const int* number) {
            free_.push_back(*number);
            delete number;
          }};
}

void Shelf::make_own(Lease& lease) {
  if (!is_shared(lease)) return;
  Lease copy = take(Contents::Suspect);
  for (const auto& [device, bytes, buffer] : parts_) {
    device->copy(*buffer, *lease * bytes, *buffer, *copy * bytes, bytes);
  }
  contents_[*copy] = contents_[*lease];
  lease = std::move(copy);
}

void Shelf::distrust() { std::ranges::replace(contents_, Contents::Finite, Contents::Suspect); }

}  // namespace gannet
