#include "kernels/cuda/cuda_device.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "kernels/cuda/captured_plan.h"
#include "kernels/gpu/gpu_device.h"

namespace gannet {
namespace cuda {
namespace {

const Region& region_of(const Buffer& buffer) { return static_cast<const Region&>(buffer); }

class CudaDevice : public gpu::GpuDevice {
 public:
  explicit CudaDevice(const Adapter& adapter)
      : GpuDevice(adapter.info, adapter.hardware), context_(adapter), modules_(context_) {}
  ~CudaDevice() override { cu().StreamSynchronize(context_.stream()); }

  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    if (const std::byte* mapped = region_of(from).mapped()) {
      context_.finish();
      std::copy_n(mapped + byte_offset, to.size(), to.begin());
      return;
    }
    for (size_t done = 0; done < to.size(); done += most_sent_bytes) {
      const size_t bytes = std::min(most_sent_bytes, to.size() - done);
      std::byte* pinned = free_lane(bytes).pinned->mapped();
      check(cu().MemcpyDtoHAsync(pinned, gpu::address_of(&from) + byte_offset + done, bytes,
                                 context_.stream()),
            "read from the GPU");
      context_.finish();
      std::copy_n(pinned, bytes, &to[done]);
    }
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    if (bytes == 0) return;
    check(cu().MemsetD8Async(gpu::address_of(&buffer) + byte_offset, 0, bytes, context_.stream()),
          "clear memory");
  }
  size_t usable_bytes() const override { return context_.free_bytes(); }
  size_t peak_device_bytes() const override { return context_.peak_bytes(); }

  std::unique_ptr<gpu::Region> reserve(size_t bytes, Reader reader) override {
    return std::make_unique<Region>(context_, bytes, reader);
  }
  void prepare(std::span<const gpu::Launch> launches) override {
    modules_.prepare(dispatches_of(launches));
  }
  std::unique_ptr<Plan> record(gpu::Program program) override {
    return std::make_unique<CapturedPlan>(context_, modules_, std::move(program));
  }
  void enqueue(const gpu::Launch& launch) override {
    const std::vector<Dispatch> alone = dispatches_of({&launch, 1});
    modules_.prepare(alone);
    modules_.launch(alone);
  }

 private:
  // Pinned memory that transfers pass through. There are two, so that one can be filled meanwhile.
  struct Lane {
    std::optional<Region> pinned;
    Owned<Event> sent;
  };

  Lane& free_lane(size_t bytes) {
    Lane& lane = lanes_[turn_++ % lanes_.size()];
    wait_for(lane.sent);
    if (!lane.pinned || lane.pinned->bytes() < bytes) {
      lane.pinned.emplace(context_, std::min(std::bit_ceil(bytes), most_sent_bytes), Reader::Host);
    }
    return lane;
  }

  void send(const Buffer& to, size_t offset, size_t bytes, const Producer& produce) override {
    if (region_of(to).mapped() != nullptr) {
      context_.finish();
      return produce(region_of(to).mapped() + offset);
    }
    Lane& lane = free_lane(bytes);
    produce(lane.pinned->mapped());
    check(cu().MemcpyHtoDAsync(gpu::address_of(&to) + offset, lane.pinned->mapped(), bytes,
                               context_.stream()),
          "write to the GPU");
    lane.sent = context_.mark();
  }

  Context context_;
  Modules modules_;
  std::array<Lane, 2> lanes_;
  size_t turn_ = 0;
};

}  // namespace
}  // namespace cuda

std::vector<DeviceInfo> describe_cuda_devices() {
  std::vector<DeviceInfo> devices;
  for (const cuda::Adapter& adapter : cuda::find_adapters()) devices.push_back(adapter.info);
  return devices;
}

std::unique_ptr<Device> open_cuda_device(size_t index, const DeviceOptions& options) {
  return std::make_unique<cuda::CudaDevice>(cuda::find_adapters(options).at(index));
}

}  // namespace gannet
