#include "kernels/opencl/opencl_device.h"

#include "kernels/opencl/bound_plan.h"
#include "kernels/opencl/transfers.h"

namespace gannet {
namespace opencl {
namespace {

class OpenClDevice : public gpu::GpuDevice {
 public:
  explicit OpenClDevice(const Adapter& adapter)
      : GpuDevice(adapter.info, adapter.hardware),
        context_(adapter),
        programs_(context_),
        transfers_(context_) {}

  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    transfers_.read(from, byte_offset, to);
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    transfers_.clear(buffer, byte_offset, bytes);
  }
  size_t peak_device_bytes() const override { return context_.peak_bytes(); }

  std::unique_ptr<gpu::Region> reserve(size_t bytes, Reader /*reader*/) override {
    return std::make_unique<Region>(context_, bytes);
  }
  void prepare(std::span<const gpu::Launch> launches) override { programs_.prepare(launches); }
  std::unique_ptr<Plan> record(gpu::Program program) override {
    return std::make_unique<BoundPlan>(context_, programs_, std::move(program));
  }
  void enqueue(const gpu::Launch& launch) override {
    programs_.prepare({&launch, 1});
    programs_.bind(launch).enqueue(context_.queue());
  }

 private:
  void send(const Buffer& to, size_t offset, size_t bytes, const Producer& produce) override {
    transfers_.send(to, offset, bytes, produce);
  }

  Context context_;
  Programs programs_;
  Transfers transfers_;
};

}  // namespace
}  // namespace opencl

std::vector<DeviceInfo> describe_opencl_devices() {
  std::vector<DeviceInfo> devices;
  for (const opencl::Adapter& adapter : opencl::find_adapters()) devices.push_back(adapter.info);
  return devices;
}

std::unique_ptr<Device> open_opencl_device(size_t index, const DeviceOptions& options) {
  return std::make_unique<opencl::OpenClDevice>(opencl::find_adapters(options).at(index));
}

}  // namespace gannet
