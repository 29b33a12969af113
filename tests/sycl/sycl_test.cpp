// What is SYCL's own. The kernels are tested in tests/kernels.
#include <gmock/gmock.h>

#include "kernels/gpu/gpu_device.h"
#include "kernels/gpu/program_text.h"
#include "kernels/platform/module.h"
#include "kernels/sycl/adapter.h"
#include "tests/support/devices.h"

namespace gannet::oneapi {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Takes all work, and reports a fault when it is waited for.
class LostQueue : public Queue {
  void* allocate(size_t bytes) override { return operator new(bytes); }
  void* allocate_host(size_t bytes) override { return allocate(bytes); }
  void release(void* memory) noexcept override { operator delete(memory); }
  void copy(void* /*to*/, const void* /*from*/, size_t /*bytes*/) override {}
  void clear(void* /*memory*/, size_t /*bytes*/) override {}
  std::unique_ptr<Kernel> build(const std::string& /*source*/) override { return nullptr; }
  void launch(const Dispatch& /*dispatch*/) override {}
  std::vector<double> time(std::span<const Dispatch> /*dispatches*/) override { return {}; }
  void pace() override {}
  void finish() override { throw std::runtime_error("DEVICE_LOST"); }
};

struct OneGpu : Runtime {
  std::vector<DriverReport> devices() override { return {report}; }
  std::unique_ptr<Queue> open(size_t /*index*/) override { return std::make_unique<LostQueue>(); }

  DriverReport report{{.name = "Arc",
                       .compute_units = 256,
                       .max_threads = 1024,
                       .shared_bytes = 64 << 10,
                       .memory_bytes = 1 << 30,
                       .largest_buffer = 1 << 30},
                      {16, 32}};
};

TEST(SyclAdapter, HasSubgroupsOf16And32LanesToARow) {
  OneGpu runtime;
  const Adapter adapter = find_adapters(runtime).at(0);
  EXPECT_EQ(adapter.info.name, "SYCL0");
  EXPECT_EQ(adapter.info.kind, DeviceInfo::Kind::DiscreteGpu);
  EXPECT_EQ(adapter.hardware.subgroup, 16);
  EXPECT_EQ(adapter.hardware.row_lanes, 32);
}

TEST(SyclAdapter, SaysWhyThereIsNoDevice) {
  OneGpu runtime;
  runtime.report.subgroup_sizes = {32};
  EXPECT_THAT([&] { find_adapters(runtime); }, ThrowsMessage<Error>("Arc lacks subgroups of 16"));
  EXPECT_THAT([] { load_module("absent"); },
              ThrowsMessage<Error>(HasSubstr("libgannet-absent.so")));
}

TEST(SyclAdapter, AFaultThatComesLateIsAnError) {
  OneGpu runtime;
  const auto device = open_adapter(runtime, find_adapters(runtime).at(0));
  const auto buffer = device->allocate(256, Device::Reader::Device);
  const View view{buffer.get(), 0, 1, 32, 32};
  const Command command = Add{view, view, {buffer.get(), 32, 1, 32, 32}};
  const auto plan = device->compile({&command, 1}, {});
  EXPECT_THAT([&] { plan->run({}); },
              ThrowsMessage<Error>("SYCL could not finish its work: DEVICE_LOST"));
}

class SyclDevice : public test::WithDevice {
  void SetUp() override { open("SYCL0"); }
};

TEST_F(SyclDevice, AFailedBuildShowsTheCompilersLog) {
  gpu::source_files()["broken.kernel"] = "int wrong() { return no_such_name; }\n";
  const gpu::Launch launch{{"broken", {{gpu::THREADS, 1}}}, gpu::CopyArguments{}, {1, 1, 1}};
  EXPECT_THAT([&] { dynamic_cast<gpu::GpuDevice&>(*device).enqueue(launch); },
              ThrowsMessage<Error>(AllOf(HasSubstr("kernel broken"), HasSubstr("no_such_name"))));
}

TEST_F(SyclDevice, TooLargeABufferIsAnError) {
  EXPECT_THAT([&] { device->allocate(size_t(1) << 42, Device::Reader::Device); },
              ThrowsMessage<Error>(HasSubstr("the GPU has too little memory")));
}

}  // namespace
}  // namespace gannet::oneapi
