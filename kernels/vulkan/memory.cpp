#include "kernels/vulkan/memory.h"

#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"

namespace gannet::vulkan {
namespace {

constexpr size_t mebibyte = 1 << 20;

size_t padded(size_t bytes) { return round_up(std::max<size_t>(bytes, 1), 256); }

// Drivers list the faster and the plainer types first, so the first match is the best.
uint32_t memory_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                     Place place) {
  constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags mapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags cached = mapped | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const bool on_host = place == Place::Host;
  for (const VkMemoryPropertyFlags wanted : {on_host ? cached : local, mapped}) {
    for (uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      const bool has_all = (memory.memoryTypes[i].propertyFlags & wanted) == wanted;
      if (has_all && (allowed >> i & 1) != 0) return i;
    }
  }
  fail("the GPU has no memory that buffers can use");
}

}  // namespace

Region::Region(Memory& memory, size_t bytes, Place place) : gpu::Region(bytes), memory_(memory) {
  std::tie(slab_, offset_) = memory.take(padded(bytes), place);
}

Region::~Region() { memory_.give_back(*slab_, offset_, padded(bytes())); }

std::pair<Slab*, size_t> Memory::take(size_t bytes, Place place) {
  for (Slab& slab : slabs_) {
    if (slab.place != place) continue;
    const auto gap = std::ranges::find_if(slab.gaps, [&](auto& g) { return g.second >= bytes; });
    if (gap == slab.gaps.end()) continue;
    const auto [offset, size] = *gap;
    slab.gaps.erase(gap);
    if (size > bytes) slab.gaps[offset + bytes] = size - bytes;
    return {&slab, offset};
  }
  // A large region gets a slab to itself, so that little is lost at the ends of slabs.
  const size_t usual = (place == Place::Device ? 128 : 4) * mebibyte;
  Slab& slab = add_slab(bytes > usual / 4 ? bytes : usual, place);
  if (slab.bytes > bytes) slab.gaps[bytes] = slab.bytes - bytes;
  return {&slab, 0};
}

void Memory::give_back(Slab& slab, size_t offset, size_t bytes) {
  if (const auto next = slab.gaps.extract(offset + bytes)) bytes += next.mapped();
  const auto after = slab.gaps.upper_bound(offset);
  if (after != slab.gaps.begin() && std::prev(after)->first + std::prev(after)->second == offset) {
    offset = std::prev(after)->first;
    bytes += std::prev(after)->second;
  }
  slab.gaps[offset] = bytes;
  if (bytes < slab.bytes) return;
  vkQueueWaitIdle(context_.queue());  // A transfer may still be on its way to the slab.
  slabs_.remove_if([&](const Slab& each) { return &each == &slab; });
}

Slab& Memory::add_slab(size_t bytes, Place place) {
  const std::string action = fmt::format("allocate {} MiB", divide_up(bytes, mebibyte));
  const DriverReport& report = context_.adapter().report;
  if (const size_t largest = context_.adapter().hardware.largest_buffer; bytes > largest) {
    fail("Vulkan could not {}: the GPU's limit is {}", action, largest / mebibyte);
  }

  Slab slab{.place = place, .bytes = bytes};
  slab.buffer = context_.make(
      vkCreateBuffer, vkDestroyBuffer,
      VkBufferCreateInfo{
          .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
          .size = bytes,
          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT},
      action);
  VkDevice device = context_.device();
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(device, slab.buffer.get(), &needs);
  const VkMemoryAllocateFlagsInfo flags{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                        VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  slab.memory =
      context_.make(vkAllocateMemory, vkFreeMemory,
                    VkMemoryAllocateInfo{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size,
                                         memory_type(report.memory, needs.memoryTypeBits, place)},
                    action);
  check(vkBindBufferMemory(device, slab.buffer.get(), slab.memory.get(), 0), action);
  const VkBufferDeviceAddressInfo address{VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, nullptr,
                                          slab.buffer.get()};
  slab.address = vkGetBufferDeviceAddress(device, &address);
  if (place == Place::Host) {
    void* mapped = nullptr;
    check(vkMapMemory(device, slab.memory.get(), 0, bytes, 0, &mapped), action);
    slab.mapped = static_cast<std::byte*>(mapped);
  }

  slabs_.push_back(std::move(slab));
  size_t held = 0;
  for (const Slab& each : slabs_) held += each.place == Place::Device ? each.bytes : 0;
  peak_device_bytes_ = std::max(peak_device_bytes_, held);
  return slabs_.back();
}

}  // namespace gannet::vulkan
