#include "kernels/cpu/cpu_device.h"

#include <algorithm>
#include <cassert>

#include "kernels/base/error.h"
#include "kernels/base/log.h"
#include "kernels/cpu/isa.h"
#include "kernels/cpu/plan.h"
#include "kernels/cpu/weight.h"
#include "kernels/platform/processor.h"
#include "kernels/platform/system.h"

namespace gannet {
namespace cpu {
namespace {

bool runs_cache(Format format, int head_size) {
  if (format == Format::Q8_0 || format == Format::Q4_0) return head_size % 32 == 0;
  return format == Format::F32 || format == Format::F16;
}

class CpuDevice : public Device {
 public:
  explicit CpuDevice(const DeviceOptions& options)
      : info_(describe_cpu(options)),
        repack_(options.repack),
        machine_(choose_isa(options.cpu_isa).kernels, info_.threads) {}

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> allocate(size_t bytes, Reader /*reader*/) override {
    return std::make_unique<CpuBuffer>(bytes);
  }

  // A table that is only looked up stays in the file, where most of it is never read.
  std::unique_ptr<Weight> upload(const HostMatrix& matrix, Use use) override {
    if (matrix.columns % 32 != 0) {
      fail("a matrix has {} columns, and the CPU needs a multiple of 32", matrix.columns);
    }
    auto weight = std::make_unique<CpuWeight>(matrix, machine_.kernels);
    if (!matrix.owner || (repack_ && use != Use::Lookup)) weight->pack(machine_.pool, arena_);
    return weight;
  }

  size_t upload_bytes(const HostMatrix& matrix, Use use) const override {
    return repack_ && use != Use::Lookup ? CpuWeight(matrix, machine_.kernels).packed_bytes() : 0;
  }
  size_t usable_bytes() const override { return usable_memory_bytes(); }

  void write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) override {
    assert(byte_offset + from.size() <= to.bytes());
    std::copy_n(from.data(), from.size(), bytes_of(to) + byte_offset);
  }

  void read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) override {
    assert(byte_offset + to.size() <= from.bytes());
    std::copy_n(bytes_of(from) + byte_offset, to.size(), to.data());
  }

  void copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
            size_t bytes) override {
    assert(from_offset + bytes <= from.bytes());
    write(to, to_offset, {bytes_of(from) + from_offset, bytes});
  }
  void clear(Buffer& buffer, size_t byte_offset, size_t bytes) override {
    assert(byte_offset + bytes <= buffer.bytes());
    std::fill_n(bytes_of(buffer) + byte_offset, bytes, std::byte{});
  }

  bool supports(const Command& command) const override {
    if (const auto* attention = std::get_if<Attention>(&command)) {
      const int size = attention->head_size;
      return size <= AttentionTask::max_head_size &&
             runs_cache(attention->cache.key_format, size) &&
             runs_cache(attention->cache.value_format, size);
    }
    if (const auto* experts = std::get_if<ExpertLinear>(&command)) {
      return experts->gate == nullptr || experts->gate->format == experts->weight->format;
    }
    if (std::holds_alternative<Shortlist>(command)) return false;  // The host has every value.
    const auto* delta = std::get_if<GatedDelta>(&command);
    return delta == nullptr || delta->head_size % 32 == 0;
  }

  std::unique_ptr<Plan> compile(std::span<const Command> commands,
                                const StepLimits& limits) override {
    return std::make_unique<CpuPlan>(machine_, commands, limits);
  }

 private:
  DeviceInfo info_;
  bool repack_;
  Machine machine_;
  Arena arena_;
};

}  // namespace
}  // namespace cpu

std::vector<CpuIsa> cpu_isas() {
  std::vector<CpuIsa> isas;
  for (const cpu::Isa& isa : cpu::all_isas()) isas.push_back({std::string(isa.name), isa.usable});
  return isas;
}

DeviceInfo describe_cpu(const DeviceOptions& options) {
  return {.name = "CPU",
          .backend = "CPU",
          .description = processor_name(),
          .features = std::string(cpu::choose_isa(options.cpu_isa).name) +
                      (options.repack ? "" : " no-repack"),
          .kind = DeviceInfo::Kind::Cpu,
          .memory_bytes = physical_memory_bytes(),
          .threads = choose_threads(options.threads)};
}

std::unique_ptr<Device> open_cpu_device(const DeviceOptions& options) {
  auto device = std::make_unique<cpu::CpuDevice>(options);
  log_info("CPU: {} kernels, {}; {} threads, {}", device->info().features,
           options.cpu_isa.empty() ? "the best that it has" : "as asked", device->info().threads,
           options.threads == 0 ? "as the cores, affinity and the cgroup allow" : "as asked");
  return device;
}

}  // namespace gannet
