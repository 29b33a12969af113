// Stands in for the SYCL module. Its one GPU computes nothing, and is lost at the wait that
// LOST_AT_WAIT counts. Opened again it works, unless STAYS_LOST is set.
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "kernels/sycl/runtime.h"

namespace gannet::oneapi {
namespace {

class FailingQueue : public Queue {
 public:
  explicit FailingQueue(int waits) : waits_left_(waits) {}

 private:
  void* allocate(size_t bytes) override { return std::calloc(bytes, 1); }
  void* allocate_host(size_t bytes) override { return allocate(bytes); }
  void release(void* memory) noexcept override { std::free(memory); }
  void copy(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void clear(void* memory, size_t bytes) override { std::memset(memory, 0, bytes); }
  std::unique_ptr<Kernel> build(const std::string& /*source*/) override { return nullptr; }
  void launch(const Dispatch& /*dispatch*/) override {}
  std::vector<double> time(std::span<const Dispatch> /*dispatches*/) override { return {}; }
  void pace() override {}
  void finish() override {
    if (--waits_left_ <= 0) throw std::runtime_error("UR_RESULT_ERROR_DEVICE_LOST");
  }

  int waits_left_;
};

class FailingRuntime : public Runtime {
  std::vector<DriverReport> devices() override {
    return {{{"A failing GPU", false, false, 256, 1024, 64 << 10, size_t{8} << 30, 1 << 30}, {16}}};
  }
  std::unique_ptr<Queue> open(size_t /*index*/) override {
    const int later_waits = std::getenv("STAYS_LOST") != nullptr ? 0 : 1 << 30;
    return std::make_unique<FailingQueue>(opened_++ == 0 ? std::atoi(std::getenv("LOST_AT_WAIT"))
                                                         : later_waits);
  }

  int opened_ = 0;
};

}  // namespace
}  // namespace gannet::oneapi

gannet::oneapi::Runtime* gannet_sycl() {
  static gannet::oneapi::FailingRuntime runtime;
  return &runtime;
}
