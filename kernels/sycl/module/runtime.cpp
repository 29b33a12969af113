#include "kernels/sycl/runtime.h"

#include <dlfcn.h>

#include <algorithm>
#include <sycl/sycl.hpp>
#include <utility>

namespace gannet::oneapi {
namespace {

namespace experimental = sycl::ext::oneapi::experimental;
namespace about = sycl::info::device;

struct BuiltKernel : Kernel {
  explicit BuiltKernel(sycl::kernel built) : kernel(std::move(built)) {}
  sycl::kernel kernel;
};

void throw_first(const sycl::exception_list& faults) {
  if (faults.size() != 0) std::rethrow_exception(*faults.begin());
}

sycl::event submit(sycl::queue& queue, const Dispatch& dispatch) {
  return queue.submit([&](sycl::handler& handler) {
    int index = 0;
    handler.set_arg(index++, dispatch.words);
    for (void* address : dispatch.addresses) handler.set_arg(index++, address);
    // SYCL's last axis is the one along which threads are neighbours.
    const sycl::range<3> group(1, 1, dispatch.threads);
    const sycl::range<3> grid(dispatch.grid[2], dispatch.grid[1], dispatch.grid[0]);
    handler.parallel_for(sycl::nd_range<3>(grid * group, group),
                         static_cast<const BuiltKernel*>(dispatch.kernel)->kernel);
  });
}

class SyclQueue : public Queue {
 public:
  explicit SyclQueue(const sycl::device& device)
      : queue_(sycl::context(device), device, throw_first, sycl::property::queue::in_order()) {}

  void* allocate(size_t bytes) override { return sycl::aligned_alloc_device(256, bytes, queue_); }
  void* allocate_host(size_t bytes) override { return sycl::malloc_host(bytes, queue_); }
  void release(void* memory) noexcept override {
    try {
      queue_.wait();
      sycl::free(memory, queue_);
    } catch (const sycl::exception&) {  // The device is lost, and its memory with it.
    }
  }
  void copy(void* to, const void* from, size_t bytes) override {
    last_ = queue_.memcpy(to, from, bytes);
  }
  void clear(void* memory, size_t bytes) override { last_ = queue_.memset(memory, 0, bytes); }

  std::unique_ptr<Kernel> build(const std::string& source) override {
    auto bundle = experimental::create_kernel_bundle_from_source(
        queue_.get_context(), experimental::source_language::sycl, source);
    const experimental::properties options{experimental::build_options("-w")};
    return std::make_unique<BuiltKernel>(
        experimental::build(bundle, options).ext_oneapi_get_kernel("entry"));
  }

  void launch(const Dispatch& dispatch) override { last_ = submit(queue_, dispatch); }

  std::vector<double> time(std::span<const Dispatch> dispatches) override {
    namespace moment = sycl::info::event_profiling;
    finish();
    sycl::queue timed(
        queue_.get_context(), queue_.get_device(), throw_first,
        {sycl::property::queue::in_order(), sycl::property::queue::enable_profiling()});
    std::vector<sycl::event> events;
    for (const Dispatch& dispatch : dispatches) events.push_back(submit(timed, dispatch));
    timed.wait_and_throw();
    std::vector<double> seconds(events.size());
    std::ranges::transform(events, seconds.begin(), [](const sycl::event& event) {
      return 1e-9 * double(event.get_profiling_info<moment::command_end>() -
                           event.get_profiling_info<moment::command_start>());
    });
    return seconds;
  }

  void pace() override { std::exchange(paced_, last_).wait_and_throw(); }
  void finish() override { queue_.wait_and_throw(); }

 private:
  sycl::queue queue_;
  sycl::event last_;
  sycl::event paced_;
};

std::string missing_requirement(sycl::device device) {
  if (!device.has(sycl::aspect::usm_device_allocations)) return "device pointers";
  if (!device.has(sycl::aspect::fp16)) return "f16";
  return device.ext_oneapi_can_build(experimental::source_language::sycl) ? "" : "a compiler";
}

class SyclRuntime : public Runtime {
 public:
  SyclRuntime() {
    // The runtime finds its devices through its own OpenCL loader, but would be given the system's
    // if gannet had opened that first.
    dlopen(GANNET_SYCL_LIBRARIES "/libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL);
    devices_ = sycl::device::get_devices();
    std::ranges::stable_partition(devices_, &sycl::device::is_gpu);
  }

  std::vector<DriverReport> devices() override {
    std::vector<DriverReport> reports;
    for (const sycl::device& device : devices_) {
      reports.push_back({{.name = device.get_info<about::name>(),
                          .is_software = !device.is_gpu(),
                          .shares_host_memory = device.get_info<about::host_unified_memory>(),
                          .compute_units = int(device.get_info<about::max_compute_units>()),
                          .max_threads = int(device.get_info<about::max_work_group_size>()),
                          .shared_bytes = int(device.get_info<about::local_mem_size>()),
                          .memory_bytes = device.get_info<about::global_mem_size>(),
                          .largest_buffer = device.get_info<about::max_mem_alloc_size>(),
                          .driver = device.get_info<about::driver_version>()},
                         device.get_info<about::sub_group_sizes>(),
                         missing_requirement(device)});
    }
    return reports;
  }

  std::unique_ptr<Queue> open(size_t index) override {
    return std::make_unique<SyclQueue>(devices_.at(index));
  }

 private:
  std::vector<sycl::device> devices_;
};

}  // namespace
}  // namespace gannet::oneapi

// It is never destroyed, because the runtime's own statics may be gone by then.
gannet::oneapi::Runtime* gannet_sycl() {
  static auto* const runtime = new gannet::oneapi::SyclRuntime;
  return runtime;
}
