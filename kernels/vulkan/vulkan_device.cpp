#include "kernels/vulkan/vulkan_device.h"

#include "kernels/vulkan/recorded_plan.h"
#include "kernels/vulkan/transfers.h"

namespace gannet {
namespace vulkan {
namespace {

class VulkanDevice : public gpu::GpuDevice {
 public:
  explicit VulkanDevice(const Adapter& adapter)
      : GpuDevice(adapter.info, adapter.hardware),
        context_(adapter),
        memory_(context_),
        pipelines_(context_),
        transfers_(context_, memory_) {}

  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    transfers_.read(region_of(from), byte_offset, to);
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    transfers_.clear(region_of(buffer), byte_offset, bytes);
  }
  size_t usable_bytes() const override { return memory_budget(context_.adapter()); }
  size_t peak_device_bytes() const override { return memory_.peak_device_bytes(); }

  std::unique_ptr<gpu::Region> reserve(size_t bytes, Reader reader) override {
    const Place place = reader == Reader::Host ? Place::Host : Place::Device;
    return std::make_unique<Region>(memory_, bytes, place);
  }
  void prepare(std::span<const gpu::Launch> launches) override { pipelines_.prepare(launches); }
  std::unique_ptr<Plan> record(gpu::Program program) override {
    return std::make_unique<RecordedPlan>(context_, memory_, pipelines_, std::move(program));
  }
  void enqueue(const gpu::Launch& launch) override {
    pipelines_.prepare({&launch, 1});
    transfers_.submit([&](VkCommandBuffer commands) { pipelines_.dispatch(commands, launch); });
  }

 private:
  void send(const Buffer& to, size_t offset, size_t bytes, const Producer& produce) override {
    transfers_.send(region_of(to), offset, bytes, produce);
  }

  Context context_;
  Memory memory_;
  Pipelines pipelines_;
  Transfers transfers_;  // The first to go: it waits for what is still running.
};

}  // namespace
}  // namespace vulkan

std::vector<DeviceInfo> describe_vulkan_devices() {
  std::vector<DeviceInfo> devices;
  for (const vulkan::Adapter& adapter : vulkan::find_adapters()) devices.push_back(adapter.info);
  return devices;
}

std::unique_ptr<Device> open_vulkan_device(size_t index, const DeviceOptions& options) {
  return std::make_unique<vulkan::VulkanDevice>(
      vulkan::find_adapters(options.gpu_features_off).at(index));
}

}  // namespace gannet
