// All that gannet asks of SYCL. module/runtime.cpp implements it, in a library that DPC++ builds.
// Faults, asynchronous ones too, are thrown as std::exception.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/gpu/report.h"

namespace gannet::oneapi {

struct DriverReport : gpu::Report {
  std::vector<size_t> subgroup_sizes;
  std::string lacks;  // Something that every kernel needs; empty if nothing.
};

class Kernel {
 public:
  virtual ~Kernel() = default;
};

// The parameters are as ENTRY in c_prelude.inc has them.
struct Dispatch {
  const Kernel* kernel = nullptr;
  std::array<uint64_t, 16> words{};
  std::vector<void*> addresses;
  std::array<int, 3> grid{};  // Of workgroups.
  size_t threads = 0;         // In each.
};

// An opened device with one in-order queue. Only `pace`, `finish` and `time` wait for it.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void* allocate(size_t bytes) = 0;       // Null if there is too little memory.
  virtual void* allocate_host(size_t bytes) = 0;  // Pinned.
  virtual void release(void* memory) noexcept = 0;
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void clear(void* memory, size_t bytes) = 0;

  // The function `entry` of the source. Many threads may build at once.
  virtual std::unique_ptr<Kernel> build(const std::string& source) = 0;
  virtual void launch(const Dispatch& dispatch) = 0;
  virtual std::vector<double> time(
      std::span<const Dispatch> dispatches) = 0;  // Each one's seconds.

  virtual void pace() = 0;  // Waits for all that came before its last call.
  virtual void finish() = 0;
};

class Runtime {
 public:
  virtual ~Runtime() = default;
  virtual std::vector<DriverReport> devices() = 0;  // GPUs first.
  virtual std::unique_ptr<Queue> open(size_t index) = 0;
};

}  // namespace gannet::oneapi

extern "C" gannet::oneapi::Runtime* gannet_sycl();
