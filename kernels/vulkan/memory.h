// GPU memory, cut from a few large allocations: drivers are slow to make them, and allow few.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "kernels/gpu/launch.h"
#include "kernels/vulkan/context.h"

namespace gannet::vulkan {

enum class Place { Device, Host };  // Host memory is mapped, and the GPU reaches it too.

struct Slab {
  Place place = Place::Device;
  size_t bytes = 0;
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> buffer;
  gpu::Address address = 0;
  std::byte* mapped = nullptr;
  std::map<size_t, size_t> gaps;  // The sizes of the free ranges, by offset.
};

class Memory;

// A range of a slab, with whatever was there before.
class Region : public gpu::Region {
 public:
  Region(Memory& memory, size_t bytes, Place place);
  ~Region() override;

  VkBuffer buffer() const { return slab_->buffer.get(); }
  size_t offset() const { return offset_; }  // In buffer().
  gpu::Address address() const override { return slab_->address + offset_; }
  std::byte* mapped() const { return slab_->mapped == nullptr ? nullptr : slab_->mapped + offset_; }

 private:
  Memory& memory_;
  Slab* slab_ = nullptr;
  size_t offset_ = 0;
};

inline const Region& region_of(const Buffer& buffer) { return static_cast<const Region&>(buffer); }

class Memory {
 public:
  explicit Memory(const Context& context) : context_(context) {}

  size_t peak_device_bytes() const { return peak_device_bytes_; }

 private:
  friend class Region;
  std::pair<Slab*, size_t> take(size_t bytes, Place place);
  void give_back(Slab& slab, size_t offset, size_t bytes);
  Slab& add_slab(size_t bytes, Place place);

  const Context& context_;
  std::list<Slab> slabs_;
  size_t peak_device_bytes_ = 0;
};

}  // namespace gannet::vulkan
