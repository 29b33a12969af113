#pragma once

#include <map>

#include "kernels/gpu/gpu_device.h"

namespace gannet::test {

// It runs nothing, and keeps one launch of each kernel that it is asked for.
class AbsentGpu final : public gpu::GpuDevice {
 public:
  using GpuDevice::GpuDevice;

  void read(const Buffer& /*from*/, size_t /*offset*/, std::span<std::byte> /*to*/) override {}
  void clear(Buffer& /*buffer*/, size_t /*byte_offset*/, size_t /*bytes*/) override {}
  std::unique_ptr<gpu::Region> reserve(size_t bytes, Reader /*reader*/) override {
    return std::make_unique<Nowhere>(bytes);
  }
  void prepare(std::span<const gpu::Launch> launches) override {
    for (const gpu::Launch& launch : launches) enqueue(launch);
  }
  std::unique_ptr<Plan> record(gpu::Program program) override {
    prepare(program.launches);
    return std::make_unique<Idle>();
  }
  void enqueue(const gpu::Launch& launch) override { kernels.emplace(launch.kernel.name, launch); }

  std::map<std::string, gpu::Launch> kernels;

 private:
  struct Nowhere final : gpu::Region {
    using Region::Region;
    gpu::Address address() const override { return 1 << 30; }
  };
  struct Idle final : Plan {
    bool run(const Step& /*step*/) override { return true; }
    std::vector<KernelTime> profile(const Step& /*step*/) override { return {}; }
  };

  void send(const Buffer& /*to*/, size_t /*offset*/, size_t /*bytes*/,
            const Producer& /*produce*/) override {}
};

}  // namespace gannet::test
