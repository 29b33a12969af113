#include "kernels/gpu/gpu_device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <utility>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/base/log.h"
#include "kernels/base/parallel.h"
#include "kernels/gpu/copy.h"
#include "kernels/gpu/lowering.h"

namespace gannet::gpu {
namespace {

// Tiles are counted through the whole stack.
void pack_tiles(const HostMatrix& stack, const WeightLayout& layout, int first, int count,
                std::byte* to) {
  constexpr size_t bytes_a_thread = 1 << 20;
  const int each = divide_up(stack.rows, layout_tile_rows);
  const auto runs = int(divide_up(count * layout.tile_bytes, bytes_a_thread));
  run_in_parallel(runs, 8, [&](int run) {
    for (int i = run * count / runs; i < (run + 1) * count / runs; ++i) {
      pack_tile(stack, layout, (first + i) / each, (first + i) % each, to + i * layout.tile_bytes);
    }
  });
}

// With no regions yet.
std::vector<PackedWeight::Band> cut_into_bands(const Weight& weight, size_t most_tiles) {
  const size_t tiles = divide_up(weight.rows, layout_tile_rows);
  const auto rows = int(std::min(most_tiles, tiles) * layout_tile_rows);
  const auto matrices = int(std::clamp<size_t>(most_tiles / tiles, 1, weight.count));
  std::vector<PackedWeight::Band> bands;
  for (int matrix = 0; matrix < weight.count; matrix += matrices) {
    for (int row = 0; row < weight.rows; row += rows) {
      bands.push_back({row, std::min(rows, weight.rows - row), matrix,
                       std::min(matrices, weight.count - matrix)});
    }
  }
  return bands;
}

}  // namespace

GpuDevice::GpuDevice(DeviceInfo info, const Hardware& hardware)
    : info_(std::move(info)), hardware_(hardware) {
  log_info("{}: it offers [{}], {} cores and subgroups of {}, so prompts multiply by {}",
           info_.name, info_.features, hardware_.cores, hardware_.subgroup,
           hardware_.has_matrices() ? "matrix units"
           : hardware_.integer_dot  ? "integer dot products"
                                    : "floats");
}

std::unique_ptr<Buffer> GpuDevice::allocate(size_t bytes, Reader reader) {
  std::unique_ptr<Buffer> buffer = reserve(bytes, reader);
  clear(*buffer, 0, buffer->bytes());
  return buffer;
}

std::unique_ptr<Weight> GpuDevice::upload(const HostMatrix& matrix, Use /*use*/) {
  auto weight = std::make_unique<PackedWeight>(matrix);
  if (hardware_.has_bulk_copies && gannet::info(matrix.format).quantized()) {
    weight->layout.row_shuffle = 6;
  }
  const WeightLayout& layout = weight->layout;
  const size_t band_tiles = (hardware_.largest_buffer - layout.header_bytes) / layout.tile_bytes;
  const auto sent_tiles = int((most_sent_bytes - layout.header_bytes) / layout.tile_bytes);
  if (band_tiles == 0 || sent_tiles == 0) {
    fail("rows of {} weights are too long for a GPU", matrix.columns);
  }
  weight->bands = cut_into_bands(*weight, band_tiles);
  for (PackedWeight::Band& band : weight->bands) {
    const int start = band.first_matrix * divide_up(matrix.rows, layout_tile_rows) +
                      band.first_row / layout_tile_rows;
    const int count = band.matrices * divide_up(band.rows, layout_tile_rows);
    band.region = reserve(layout.header_bytes + count * layout.tile_bytes, Reader::Device);
    for (int done = 0; done < count; done += sent_tiles) {
      const int next = std::min(sent_tiles, count - done);
      const size_t lead = done == 0 ? layout.header_bytes : 0;
      send(*band.region, layout.header_bytes + done * layout.tile_bytes - lead,
           lead + next * layout.tile_bytes, [&](std::byte* to) {
             if (lead != 0) pack_header(matrix, layout, to);
             pack_tiles(matrix, layout, start + done, next, to + lead);
           });
    }
  }
  return weight;
}

size_t GpuDevice::upload_bytes(const HostMatrix& matrix, Use /*use*/) const {
  const WeightLayout layout(matrix.format, matrix.columns, matrix.count);
  return layout.header_bytes +
         layout.tile_bytes * divide_up(matrix.rows, layout_tile_rows) * matrix.count;
}

void GpuDevice::write(Buffer& to, size_t byte_offset, std::span<const std::byte> from) {
  for (size_t done = 0; done < from.size(); done += most_sent_bytes) {
    const size_t bytes = std::min(most_sent_bytes, from.size() - done);
    send(to, byte_offset + done, bytes,
         [&](std::byte* at) { std::memcpy(at, &from[done], bytes); });
  }
}

void GpuDevice::copy(const Buffer& from, size_t from_offset, Buffer& to, size_t to_offset,
                     size_t bytes) {
  assert(from_offset + bytes <= from.bytes() && to_offset + bytes <= to.bytes());
  assert(bytes % sizeof(uint) == 0);
  if (bytes == 0) return;
  const Axes words = {uint(bytes / sizeof(uint)), 1, 1, 1};
  enqueue(copy_launch({address_of(&from) + from_offset, TYPE_I32, words},
                      {address_of(&to) + to_offset, TYPE_I32, words}));
}

void GpuDevice::tune(const Tuning& tuning) {
  hardware_.tuning = tuning;
  hardware_.cores = tuning.cores.value_or(untuned_cores_);
}

bool GpuDevice::supports(const Command& command) const {
  if (const auto* gated = std::get_if<GatedLinear>(&command)) {
    return gated->gate->format == gated->up->format;
  }
  if (const auto* experts = std::get_if<ExpertLinear>(&command)) {
    return experts->gate == nullptr || experts->gate->format == experts->weight->format;
  }
  if (const auto* delta = std::get_if<GatedDelta>(&command)) return delta->norm || !delta->gate;
  return true;
}

void GpuDevice::foresee(std::span<const Command> commands, const StepLimits& limits) {
  std::ranges::copy(Lowering::lower(commands, limits, *this).launches,
                    std::back_inserter(foreseen_));
}

std::unique_ptr<Plan> GpuDevice::compile(std::span<const Command> commands,
                                         const StepLimits& limits) {
  Program program = Lowering::lower(commands, limits, *this);
  std::map<std::string_view, int> counts;
  for (const Launch& launch : program.launches) ++counts[launch.kernel.name];
  log_debug("{}: launches {}", info_.name, counts);
  std::ranges::copy(program.launches, std::back_inserter(foreseen_));
  prepare(std::exchange(foreseen_, {}));
  return record(std::move(program));
}

std::shared_ptr<Region> GpuDevice::scratch(size_t bytes) {
  std::shared_ptr<Region> region = scratch_.lock();
  if (!region || region->bytes() < bytes) {
    const size_t roomy = std::min(std::bit_ceil(bytes), hardware_.largest_buffer);
    region = reserve(std::max(bytes, roomy), Reader::Device);
    scratch_ = region;
  }
  return region;
}

}  // namespace gannet::gpu
