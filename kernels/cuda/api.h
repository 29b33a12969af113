// The parts of NVIDIA's driver that gannet calls. It is opened at run time and declared here, so a
// build needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "kernels/gpu/launch.h"

namespace gannet::cuda {

using gpu::Address;
using Status = int;
using ContextHandle = struct OpaqueContext*;
using Event = struct OpaqueEvent*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using ReadyGraph = struct OpaqueReadyGraph*;
using Module = struct OpaqueModule*;
using Stream = struct OpaqueStream*;

enum class DeviceAttribute {
  Cores = 16,
  IsIntegrated = 18,
  MajorCapability = 75,
  MinorCapability = 76,
  MostSharedBytes = 97,
  HasMemoryPools = 115,
};
enum class FunctionAttribute { SharedBytes = 8, SharedPercent = 9 };

struct LaunchAttribute {
  static constexpr int may_start_early = 6;
  int id = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> threads{};
  unsigned shared_bytes = 0;
  Stream stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

// Each is its name without "cu", the suffix of its present version, and its parameters.
// clang-format off
#define GANNET_CUDA_FUNCTIONS(each)                                          \
  each(CtxSetCurrent, "", ContextHandle)                                     \
  each(DeviceGetAttribute, "", int*, DeviceAttribute, int)                   \
  each(DeviceGetCount, "", int*)                                             \
  each(DeviceGetName, "", char*, int, int)                                   \
  each(DevicePrimaryCtxRelease, "_v2", int)                                  \
  each(DevicePrimaryCtxRetain, "", ContextHandle*, int)                      \
  each(DeviceTotalMem, "_v2", size_t*, int)                                  \
  each(DriverGetVersion, "", int*)                                           \
  each(EventCreate, "", Event*, unsigned)                                    \
  each(EventDestroy, "_v2", Event)                                           \
  each(EventElapsedTime, "", float*, Event, Event)                           \
  each(EventRecord, "", Event, Stream)                                       \
  each(EventSynchronize, "", Event)                                          \
  each(FuncSetAttribute, "", Function, FunctionAttribute, int)               \
  each(GetErrorString, "", Status, const char**)                             \
  each(GraphDestroy, "", Graph)                                              \
  each(GraphExecDestroy, "", ReadyGraph)                                     \
  each(GraphInstantiateWithFlags, "", ReadyGraph*, Graph, uint64_t)          \
  each(GraphLaunch, "", ReadyGraph, Stream)                                  \
  each(Init, "", unsigned)                                                   \
  each(LaunchKernelEx, "", const LaunchConfig*, Function, const void* const*, void**) \
  each(MemAllocAsync, "", Address*, size_t, Stream)                          \
  each(MemFreeAsync, "", Address, Stream)                                    \
  each(MemFreeHost, "", void*)                                               \
  each(MemGetInfo, "_v2", size_t*, size_t*)                                  \
  each(MemHostAlloc, "", void**, size_t, unsigned)                           \
  each(MemcpyDtoHAsync, "_v2", void*, Address, size_t, Stream)               \
  each(MemcpyHtoDAsync, "_v2", Address, const void*, size_t, Stream)         \
  each(MemsetD8Async, "", Address, unsigned char, size_t, Stream)            \
  each(ModuleGetFunction, "", Function*, Module, const char*)                \
  each(ModuleGetGlobal, "_v2", Address*, size_t*, Module, const char*)       \
  each(ModuleLoadData, "", Module*, const void*)                             \
  each(ModuleUnload, "", Module)                                             \
  each(StreamBeginCapture, "_v2", Stream, int)                               \
  each(StreamCreate, "", Stream*, unsigned)                                  \
  each(StreamDestroy, "_v2", Stream)                                         \
  each(StreamEndCapture, "", Stream, Graph*)                                 \
  each(StreamSynchronize, "", Stream)
// clang-format on

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define GANNET_DECLARE(name, suffix, ...) Status (*name)(__VA_ARGS__);
  GANNET_CUDA_FUNCTIONS(GANNET_DECLARE)
#undef GANNET_DECLARE
};

const Api& cu();  // Throws if there is no driver.

// Throws unless `status` is a success. `action` completes "CUDA could not ...".
void check(Status status, std::string_view action);

// One of the driver's objects, which is released with its owner.
struct Release {
  void operator()(Event event) const { cu().EventDestroy(event); }
  void operator()(Graph graph) const { cu().GraphDestroy(graph); }
  void operator()(ReadyGraph graph) const { cu().GraphExecDestroy(graph); }
  void operator()(Module module) const { cu().ModuleUnload(module); }
  void operator()(Stream stream) const { cu().StreamDestroy(stream); }
};
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// Calls one of the functions that make an object, and whose first parameter takes it.
template <typename Handle, typename... Parameters, typename... Arguments>
Owned<Handle> make(std::string_view action, Status (*function)(Handle*, Parameters...),
                   Arguments... arguments) {
  Handle made = nullptr;
  check(function(&made, arguments...), action);
  return Owned<Handle>(made);
}

}  // namespace gannet::cuda
