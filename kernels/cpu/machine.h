// What the commands of one CPU device share, and how they find their operands.
#pragma once

#include <optional>
#include <vector>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/platform/pages.h"

namespace gannet::cpu {

struct Machine {
  Machine(const Kernels& kernels, int threads) : kernels(kernels), pool(threads), own(threads) {}

  void reserve_own(size_t bytes) {
    for (Scratch& scratch : own) scratch.reserve(bytes);
  }

  const Kernels& kernels;
  ThreadPool pool;
  Scratch shared;
  std::vector<Scratch> own;  // One for each thread.
};

struct CpuBuffer : Buffer {
  explicit CpuBuffer(size_t bytes) : Buffer(bytes), data(allocate_pages(bytes)) {}

  std::shared_ptr<std::byte> data;
  // A convolution's taps, in the order that the kernels read. Its many plans share them.
  std::vector<float> arranged;
};

inline std::byte* bytes_of(const Buffer& buffer) {
  return static_cast<const CpuBuffer&>(buffer).data.get();
}

inline float* floats_of(const Buffer* buffer) {
  return buffer != nullptr ? reinterpret_cast<float*>(bytes_of(*buffer)) : nullptr;
}

inline Rows resolve(const View& view) {
  return view ? Rows{floats_of(view.buffer) + view.offset, size_t(view.stride)} : Rows{};
}

inline NormWeights resolve(const std::optional<Norm>& norm) {
  if (!norm) return {};
  return {floats_of(norm->weight.buffer), norm->weight.size(), norm->epsilon};
}

}  // namespace gannet::cpu
