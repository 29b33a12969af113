#include "kernels/vulkan/opened_device.h"

#include "kernels/arithmetic.h"
#include "kernels/error.h"
#include "kernels/parallel.h"
#include "kernels/vulkan/recorded_plan.h"
#include "kernels/vulkan/vulkan_device.h"

namespace gannet {
namespace vulkan {
namespace {

const Region& region_of(const Buffer& buffer) { return static_cast<const Region&>(buffer); }

}  // namespace

OpenedDevice::OpenedDevice(Adapter adapter)
    : context_(std::move(adapter)),
      memory_(context_),
      workspace_{memory_, Region(memory_, Workspace::counter_count * sizeof(uint), Place::Device)},
      transfers_(context_, memory_),
      pipelines_(context_) {
  transfers_.clear(workspace_.counters);
}

std::unique_ptr<Buffer> OpenedDevice::allocate(size_t bytes, Reader reader) {
  auto region = std::make_unique<Region>(memory_, bytes,
                                         reader == Reader::Host ? Place::Host : Place::Device);
  transfers_.clear(*region);
  return region;
}

std::unique_ptr<Weight> OpenedDevice::upload(const HostMatrix& matrix, Use /*use*/) {
  constexpr size_t bytes_a_thread = 1 << 20;
  auto weight = std::make_unique<PackedWeight>(matrix, memory_);
  const size_t tile_bytes = weight->layout.tile_bytes;
  const int tiles = divide_up(matrix.rows, gpu::layout_tile_rows);
  const auto most = int(Transfers::most_bytes / tile_bytes);
  if (most == 0) fail("rows of {} weights are too long for a GPU", matrix.columns);
  for (int first = 0; first < tiles; first += most) {
    const int count = std::min(most, tiles - first);
    const auto runs = int(divide_up(count * tile_bytes, bytes_a_thread));
    transfers_.send(weight->region, first * tile_bytes, count * tile_bytes, [&](std::byte* to) {
      run_in_parallel(runs, 8, [&](int run) {
        for (int i = run * count / runs; i < (run + 1) * count / runs; ++i) {
          gpu::pack_tile(matrix, weight->layout, first + i, to + i * tile_bytes);
        }
      });
    });
  }
  return weight;
}

void OpenedDevice::write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) {
  transfers_.write(region_of(to), byte_offset, from);
}

void OpenedDevice::read(const Buffer& from, size_t byte_offset, std::span<std::byte> to) {
  transfers_.read(region_of(from), byte_offset, to);
}

void OpenedDevice::copy(const Buffer& from, Buffer& to) {
  transfers_.copy(region_of(from), region_of(to));
}

void OpenedDevice::clear(Buffer& buffer) { transfers_.clear(region_of(buffer)); }

bool OpenedDevice::supports(const Command& command) const {
  if (const auto* gated = std::get_if<GatedLinear>(&command)) {
    return gated->gate->format == gated->up->format;
  }
  if (const auto* delta = std::get_if<GatedDelta>(&command)) return delta->norm || !delta->gate;
  return true;
}

std::unique_ptr<Plan> OpenedDevice::compile(std::span<const Command> commands) {
  return record(Lowering::lower(commands, context_.adapter(), workspace_));
}

Program OpenedDevice::lower(std::span<const Command> commands,
                            const std::map<std::string, int>& tuning) {
  Adapter tuned = context_.adapter();
  tuned.hardware.tuning = tuning;
  return Lowering::lower(commands, tuned, workspace_);
}

std::unique_ptr<Plan> OpenedDevice::record(Program program) {
  return std::make_unique<RecordedPlan>(context_, memory_, pipelines_, std::move(program));
}

}  // namespace vulkan

std::vector<DeviceInfo> describe_vulkan_devices() {
  std::vector<DeviceInfo> devices;
  for (const vulkan::Adapter& adapter : vulkan::find_adapters()) devices.push_back(adapter.info);
  return devices;
}

std::unique_ptr<Device> open_vulkan_device(size_t index, const DeviceOptions& options) {
  return std::make_unique<vulkan::OpenedDevice>(
      vulkan::find_adapters(options.gpu_features_off).at(index));
}

}  // namespace gannet
