#pragma once

#include <cstddef>
#include <memory>

namespace gannet {

// Zeroed memory, in huge pages where it can be, which takes no room until it is touched. Kernels
// may read a vector past its end. Too little memory is an Error.
std::shared_ptr<std::byte> allocate_pages(size_t bytes);

// Lays small allocations end to end, so that they too get huge pages. A region is freed with the
// last allocation in it.
class Arena {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes);

 private:
  std::weak_ptr<std::byte> region_;
  size_t used_ = 0;
};

// Memory whose contents last for one command. It grows when plans are made, and may then move.
class Scratch {
 public:
  void reserve(size_t bytes);
  std::byte* bytes() const { return data_.get(); }
  float* floats() const { return reinterpret_cast<float*>(bytes()); }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

}  // namespace gannet
