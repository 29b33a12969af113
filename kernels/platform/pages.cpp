#include "kernels/platform/pages.h"

#include <cstdint>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/platform/system.h"

namespace gannet {
namespace {

constexpr size_t cache_line = 64;
constexpr size_t huge_page = size_t{2} << 20;
constexpr size_t region_bytes = size_t{256} << 20;

}  // namespace

std::shared_ptr<std::byte> allocate_pages(size_t bytes) {
  const size_t alignment = bytes >= huge_page ? huge_page : cache_line;
  const size_t length = bytes + alignment + cache_line;
  const std::shared_ptr<std::byte> all = length < bytes ? nullptr : map_pages(length);
  if (!all) fail("not enough memory for another {} MiB", bytes >> 20);
  std::byte* data = all.get() + -reinterpret_cast<uintptr_t>(all.get()) % alignment;
  if (alignment == huge_page) prefer_huge_pages(data, bytes);
  return {all, data};
}

std::shared_ptr<std::byte> Arena::allocate(size_t bytes) {
  if (bytes > region_bytes / 8) return allocate_pages(bytes);
  std::shared_ptr<std::byte> region = region_.lock();
  if (!region || used_ + bytes > region_bytes) {
    region_ = region = allocate_pages(region_bytes);
    used_ = 0;
  }
  std::byte* data = region.get() + used_;
  used_ += round_up(bytes, cache_line);
  return {region, data};
}

void Scratch::reserve(size_t bytes) {
  if (bytes <= size_) return;
  data_ = allocate_pages(bytes);
  size_ = bytes;
}

}  // namespace gannet
