#pragma once

#include "kernels/vulkan/lowering.h"
#include "kernels/vulkan/pipelines.h"
#include "kernels/vulkan/transfers.h"

namespace gannet::vulkan {

class OpenedDevice : public Device {
 public:
  explicit OpenedDevice(Adapter adapter);

  const DeviceInfo& info() const override { return context_.adapter().info; }
  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override;
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override;
  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override;
  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override;
  void copy(const Buffer& from, Buffer& to) override;
  void clear(Buffer& buffer) override;
  size_t peak_device_bytes() const override { return memory_.peak_device_bytes(); }
  bool supports(const Command& command) const override;
  std::unique_ptr<Plan> compile(std::span<const Command> commands) override;

  // The steps of compile(), for a benchmark that tries many tunings (see gpu::Hardware).
  Program lower(std::span<const Command> commands, const std::map<std::string, int>& tuning);
  void prepare(std::span<const Launch> launches) { pipelines_.prepare(launches); }
  std::unique_ptr<Plan> record(Program program);

 private:
  Context context_;
  Memory memory_;
  Workspace workspace_;
  Transfers transfers_;
  Pipelines pipelines_;
};

}  // namespace gannet::vulkan
