#include "kernels/sycl/sycl_device.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/gpu_device.h"
#include "kernels/gpu/gpu_plan.h"
#include "kernels/gpu/program_text.h"
#include "kernels/platform/module.h"
#include "kernels/sycl/adapter.h"

namespace gannet {
namespace oneapi {
namespace {

using Memory = std::unique_ptr<void, std::function<void(void*)>>;

std::byte* start_of(const Buffer& buffer) {
  return std::bit_cast<std::byte*>(gpu::address_of(&buffer));
}

class Region : public gpu::Region {
 public:
  Region(Memory memory, size_t bytes) : gpu::Region(bytes), memory_(std::move(memory)) {}
  gpu::Address address() const override { return std::bit_cast<gpu::Address>(memory_.get()); }

 private:
  Memory memory_;
};

class QueuedPlan : public gpu::GpuPlan {
 public:
  QueuedPlan(Device& device, Queue& queue, gpu::Program lowered, std::vector<Dispatch> dispatches)
      : GpuPlan(std::move(lowered)),
        device_(device),
        queue_(queue),
        dispatches_(std::move(dispatches)) {}

  std::vector<KernelTime> profile(const Step& step) override {
    start(step);
    const auto seconds = attempt("time its work", [&] { return queue_.time(dispatches_); });
    std::vector<KernelTime> times;
    for (const gpu::Launch& launch : program().launches) {
      times.push_back({launch.command, launch.kernel.name, seconds[times.size()]});
    }
    return times;
  }

 private:
  void write_step(std::span<const int32_t> words) override {
    device_.write(*program().step, 0, std::as_bytes(words));
  }
  void submit(size_t submission) override {
    const std::vector<size_t>& starts = program().submission_starts;
    const size_t end = submission + 1 < starts.size() ? starts[submission + 1] : dispatches_.size();
    attempt("submit work", [&] {
      for (size_t i = starts[submission]; i < end; ++i) queue_.launch(dispatches_[i]);
    });
  }
  void wait_for_all_before(size_t /*submission*/) override {
    attempt("finish its work", [&] { queue_.pace(); });
  }
  void wait_for_all() override {
    attempt("finish its work", [&] { queue_.finish(); });
  }

  Device& device_;
  Queue& queue_;
  std::vector<Dispatch> dispatches_;
};

class SyclDevice : public gpu::GpuDevice {
 public:
  SyclDevice(const Adapter& adapter, std::unique_ptr<Queue> queue)
      : GpuDevice(adapter.info, adapter.hardware),
        queue_(std::move(queue)),
        lanes_(queue_->allocate_host(2 * most_sent_bytes),
               [this](void* memory) { queue_->release(memory); }) {
    if (!lanes_) fail("SYCL could not pin memory for transfers");
  }

  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    for (size_t done = 0; done < to.size(); done += most_sent_bytes) {
      const size_t bytes = std::min(most_sent_bytes, to.size() - done);
      attempt("read from the GPU", [&] {
        queue_->copy(lanes_.get(), start_of(from) + byte_offset + done, bytes);
        queue_->finish();
      });
      std::memcpy(&to[done], lanes_.get(), bytes);
    }
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    attempt("clear memory", [&] { queue_->clear(start_of(buffer) + byte_offset, bytes); });
  }
  size_t peak_device_bytes() const override { return peak_bytes_; }

  std::unique_ptr<gpu::Region> reserve(size_t bytes, Reader /*reader*/) override {
    const std::string action = fmt::format("allocate {} MiB", divide_up(bytes, size_t(1) << 20));
    // Drivers commit memory only when it is first used, and some then swap or crash.
    const bool fits = held_bytes_ + bytes <= info().memory_bytes;
    Memory memory(attempt(action, [&] { return fits ? queue_->allocate(bytes + 1) : nullptr; }),
                  [this, bytes](void* start) {
                    queue_->release(start);
                    held_bytes_ -= bytes;
                  });
    if (!memory) fail("SYCL could not {}: the GPU has too little memory", action);
    held_bytes_ += bytes;
    peak_bytes_ = std::max(peak_bytes_, held_bytes_);
    return std::make_unique<Region>(std::move(memory), bytes);
  }

  void prepare(std::span<const gpu::Launch> launches) override {
    std::vector<std::string> macros;
    if (!hardware().is_software) macros.emplace_back("ON_GPU");
    gpu::build_missing(kernels_, launches, [&](const gpu::Launch& launch) {
      return attempt("build the kernel " + launch.kernel.name, [&] {
        return queue_->build(gpu::program_text(launch, hardware().subgroup, macros, "prelude.inc"));
      });
    });
  }
  std::unique_ptr<Plan> record(gpu::Program program) override {
    prepare(program.launches);
    std::vector<Dispatch> dispatches;
    for (const gpu::Launch& launch : program.launches) dispatches.push_back(bind(launch));
    return std::make_unique<QueuedPlan>(*this, *queue_, std::move(program), std::move(dispatches));
  }
  void enqueue(const gpu::Launch& launch) override {
    prepare({&launch, 1});
    attempt("run a kernel", [&] { queue_->launch(bind(launch)); });
  }

 private:
  void send(const Buffer& to, size_t offset, size_t bytes, const Producer& produce) override {
    std::byte* lane = static_cast<std::byte*>(lanes_.get()) + turn_++ % 2 * most_sent_bytes;
    produce(lane);
    attempt("write to the GPU", [&] {
      queue_->copy(start_of(to) + offset, lane, bytes);
      queue_->pace();  // The other lane is free after this.
    });
  }

  // Each address is whole, so its offset is zero.
  Dispatch bind(const gpu::Launch& launch) const {
    Dispatch dispatch{kernels_.at(launch.kernel).get(),
                      launch.arguments.words,
                      {},
                      launch.grid,
                      size_t(launch.kernel.constants.at(gpu::THREADS))};
    for (int i = 0; i < launch.arguments.address_count; ++i) {
      dispatch.addresses.push_back(std::bit_cast<void*>(std::exchange(dispatch.words[i], 0)));
    }
    return dispatch;
  }

  std::unique_ptr<Queue> queue_;
  Memory lanes_;  // Two of most_sent_bytes.
  size_t turn_ = 0;
  size_t held_bytes_ = 0;
  size_t peak_bytes_ = 0;
  std::map<gpu::Kernel, std::unique_ptr<Kernel>> kernels_;
};

Runtime& runtime() {
  const auto start = reinterpret_cast<decltype(&gannet_sycl)>(load_module("sycl"));
  return *attempt("start", start);
}

}  // namespace

std::unique_ptr<Device> open_adapter(Runtime& runtime, const Adapter& adapter) {
  return attempt("open " + adapter.info.name, [&] {
    return std::make_unique<SyclDevice>(adapter, runtime.open(adapter.index));
  });
}

}  // namespace oneapi

std::vector<DeviceInfo> describe_sycl_devices() {
  std::vector<DeviceInfo> devices;
  for (const auto& adapter : find_adapters(oneapi::runtime())) devices.push_back(adapter.info);
  return devices;
}

std::unique_ptr<Device> open_sycl_device(size_t index, const DeviceOptions& options) {
  oneapi::Runtime& runtime = oneapi::runtime();
  return open_adapter(runtime, find_adapters(runtime, options).at(index));
}

}  // namespace gannet
