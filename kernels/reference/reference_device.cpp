#include "kernels/reference/reference_device.h"

#include <algorithm>
#include <cassert>
#include <chrono>

#include "kernels/reference/definitions.h"

namespace gannet {
namespace {

using reference::HostBuffer;

class ReferencePlan : public Plan {
 public:
  ReferencePlan(std::span<const Command> commands, uint32_t rounding_seed)
      : commands_(commands.begin(), commands.end()), rounding_{.seed = rounding_seed} {}

  bool run(const Step& step) override {
    for (const Command& command : commands_) {
      if (step.cancel != nullptr && *step.cancel) return false;
      reference::run(command, step, rounding_);
    }
    return true;
  }

  std::vector<KernelTime> profile(const Step& step) override {
    std::vector<KernelTime> times;
    for (size_t i = 0; i < commands_.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      reference::run(commands_[i], step, rounding_);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      times.push_back({i, "reference", taken.count()});
    }
    return times;
  }

 private:
  std::vector<Command> commands_;
  reference::Rounding rounding_;
};

class ReferenceDevice : public Device {
 public:
  explicit ReferenceDevice(uint32_t rounding_seed) : rounding_seed_(rounding_seed) {}

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> allocate(size_t bytes, Reader) override {
    return std::make_unique<HostBuffer>(bytes);
  }
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use) override {
    return std::make_unique<reference::HostWeight>(matrix);
  }
  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override {
    assert(byte_offset + from.size() <= to.bytes());
    std::ranges::copy(from, HostBuffer::contents(to).data() + byte_offset);
  }
  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    assert(byte_offset + to.size() <= from.bytes());
    std::ranges::copy(HostBuffer::contents(from).subspan(byte_offset, to.size()), to.begin());
  }
  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override {
    write(to, to_offset, HostBuffer::contents(from).subspan(from_offset, bytes));
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    std::ranges::fill(HostBuffer::contents(buffer).subspan(byte_offset, bytes), std::byte{});
  }

  size_t usable_bytes() const override { return SIZE_MAX; }
  bool supports(const Command&) const override { return true; }
  std::unique_ptr<Plan> compile(std::span<const Command> commands, const StepLimits&) override {
    return std::make_unique<ReferencePlan>(commands, rounding_seed_);
  }

 private:
  uint32_t rounding_seed_;
  DeviceInfo info_{.name = "Reference",
                   .backend = "Reference",
                   .description = "plain definitions",
                   .kind = DeviceInfo::Kind::Software};
};

}  // namespace

std::unique_ptr<Device> open_reference_device(uint32_t rounding_seed) {
  return std::make_unique<ReferenceDevice>(rounding_seed);
}

}  // namespace gannet
