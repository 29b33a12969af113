#pragma once

#include <memory>
#include <vector>

#include "kernels/device.h"

namespace gannet {

// Numbered items of one kind, such as pages. Each layer keeps its part of every item in a buffer of
// its own, one after another. The buffers grow as items are taken, and never shrink.
class Shelf {
 public:
  // An item's number. The item is free again once the last copy of its lease is gone, which must be
  // before the shelf is.
  using Lease = std::shared_ptr<const int>;

  struct Part {
    Device* device;
    size_t item_bytes;
    std::unique_ptr<Buffer> buffer;  // Null until an item is taken.
  };

  Shelf() = default;
  Shelf(const Shelf&) = delete;

  size_t add_part(Device& device, size_t item_bytes);  // Returns its index.
  const std::vector<Part>& parts() const { return parts_; }
  bool is_absent() const { return parts_.empty(); }  // The model has nothing of this kind.

  int size() const { return int(contents_.size()); }
  int in_use() const { return size() - int(free_.size()); }
  size_t item_bytes() const;
  // It changes whenever a buffer is replaced, which ends the plans that point into it.
  int version() const { return version_; }

  // The most items that there is memory for. The shelf grows past it only if it must.
  int limit() const { return limit_; }
  void set_limit(int items) { limit_ = items; }
  void reserve(int more);  // Grows now, if taking so many would make it.

  Lease take();  // It holds finite values, which may be another sequence's.
  Lease take_zeroed();
  // Before a write: if others hold the item too, `lease` moves to a copy.
  void make_own(Lease& lease);
  // Some item may hold values that are not finite, so each is zeroed before its next use.
  void distrust();

 private:
  enum class Contents { Zeros, Finite, Suspect };

  Lease take(Contents worst);

  std::vector<Part> parts_;
  std::vector<Contents> contents_;  // By item.
  std::vector<int> free_;
  int limit_ = 0;
  int version_ = 0;
};

inline bool is_shared(const Shelf::Lease& lease) { return lease.use_count() > 1; }

}  // namespace gannet
