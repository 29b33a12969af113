// What all GPU back ends do alike. Each supplies memory, transfers, a compiler and a queue.
#pragma once

#include <functional>

#include "kernels/device.h"
#include "kernels/gpu/hardware.h"
#include "kernels/gpu/launch.h"

namespace gannet::gpu {

class GpuDevice : public Device {
 public:
  // Holds a header and a tile of the longest rows, which are 524,288 floats.
  static constexpr size_t most_sent_bytes = 17 << 20;
  using Producer = std::function<void(std::byte*)>;

  GpuDevice(DeviceInfo info, const Hardware& hardware);

  const DeviceInfo& info() const override { return info_; }
  std::unique_ptr<Buffer> allocate(size_t bytes, Reader reader) override;
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override;
  size_t upload_bytes(const HostMatrix& matrix, Use use) const override;
  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override;
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override;
  void tune(const Tuning& tuning) override;
  bool supports(const Command& command) const override;
  void foresee(std::span<const Command> commands, const StepLimits& limits) override;
  std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                const StepLimits& limits) override;

  // Tests lower its limits, for what is uploaded or compiled next.
  Hardware& hardware() { return hardware_; }

  // At least so many bytes, which all plans share: a command may use them until it ends.
  std::shared_ptr<Region> scratch(size_t bytes);

  virtual std::unique_ptr<Region> reserve(size_t bytes, Reader reader) = 0;  // Not zeroed.
  virtual void prepare(std::span<const Launch> launches) = 0;  // Compiles the kernels that are new.
  virtual std::unique_ptr<Plan> record(Program program) = 0;
  virtual void enqueue(const Launch& launch) = 0;  // Once, after all that came before.

 private:
  // `produce` writes up to most_sent_bytes where it is told, while the last ones are on their way.
  virtual void send(const Buffer& to, size_t offset, size_t bytes, const Producer& produce) = 0;

  DeviceInfo info_;
  Hardware hardware_;
  const int untuned_cores_ = hardware_.cores;
  std::weak_ptr<Region> scratch_;
  std::vector<Launch> foreseen_;  // Only their kernels count.
};

}  // namespace gannet::gpu
