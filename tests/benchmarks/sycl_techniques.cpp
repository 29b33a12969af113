// Times K-quant gemv on GGUF's interleaved blocks and on gannet's planes, with 16 and with 32
// lanes to a row, and prints a Markdown table. All four are one kernel, but for how it fetches.
//
//   sycl_techniques [DEVICE]
#include <fmt/format.h>

#include <iostream>

#include "kernels/devices.h"
#include "kernels/gpu/program_text.h"
#include "tests/benchmarks/contest.h"
#include "tests/benchmarks/workload.h"

namespace gannet::benchmark {
namespace {

using namespace gpu;

// A tile is eight of the file's rows. Q6_K's blocks are aligned to two bytes only.
constexpr const char* interleaved_fetches = R"(
Address block_at(Address tile, uint row, uint unit) {
  return tile + (row * (UNITS / 8u) + unit / 8u) * (TILE_BYTES / UNITS);
}
uint4 sixteen_bytes(Address at) {
  if (FORMAT != Q6_K) return load_words4(at, 0u);
  uint w[4];
  UNROLL for (uint i = 0u; i < 4u; ++i) w[i] = load_short(at, 2u * i) | load_short(at, 2u * i + 1u) << 16;
  return make_uint4(w[0], w[1], w[2], w[3]);
}
uint gathered(Address at, uint shift, uint width) {
  uint4 fields = sixteen_bytes(at) >> shift & 0x01010101u * ((1u << width) - 1u);
  return fields.x | fields.y << width | fields.z << 2u * width | fields.w << 3u * width;
}
UnitBits fetch_interleaved_unit(Address tile, uint row, uint unit) {
  Address block = block_at(tile, row, unit);
  uint j = unit % 8u, shift = 4u * (FORMAT == Q6_K ? j / 2u % 2u : j % 2u);
  Address low = block + (FORMAT == Q6_K ? j / 4u * 64u + j % 2u * 32u
                                        : (FORMAT == Q4_K ? 16u : 48u) + j / 2u * 32u);
  UnitBits bits = {(sixteen_bytes(low) >> shift & 0x0F0F0F0Fu) |
                   (sixteen_bytes(low + 16) >> shift & 0x0F0F0F0Fu) << 4, make_uint4(0u)};
  if (FORMAT == Q5_K) bits.high.x = gathered(block + 16, j, 1u) | gathered(block + 32, j, 1u) << 4;
  if (FORMAT == Q6_K) {
    bits.high.x = gathered(block + 128u + j / 4u * 32u, j % 4u * 2u, 2u);
    bits.high.y = gathered(block + 144u + j / 4u * 32u, j % 4u * 2u, 2u);
  }
  return bits;
}
BlockBits fetch_interleaved_block(Address tile, uint row, uint unit) {
  Address block = block_at(tile, row, unit);
  BlockBits bits = {sixteen_bytes(block + (FORMAT == Q6_K ? 192 : 0)),
                    make_uint4(FORMAT == Q6_K ? load_short(block, 104u) : 0u)};
  return bits;
}
#define fetch_unit fetch_interleaved_unit
#define fetch_block fetch_interleaved_block
)";

class Layouts : Contest {
 public:
  using Contest::Contest;

  void compare(Format format) {
    constexpr int rows = 14336;
    constexpr int columns = 4096;
    const HostMatrix matrix = repeated_rows(random_, format, rows, columns);
    const auto weight = device_.upload(matrix, Device::Use::Product);
    const Address blocks = address_of(holding(matrix.data));
    const View input{floats(columns), 0, 1, columns, columns};
    const View output{floats(rows), 0, 1, rows, rows};
    std::vector<Program> forms;
    for (const bool is_interleaved : {true, false}) {
      for (const int lanes : {16, 32}) {
        device_.hardware().tuning.chunk_units = columns / 32 / lanes;
        forms.push_back(lowered(Linear{input, {{weight.get(), output}}}));
        if (!is_interleaved) continue;
        Launch& gemv = forms.back().launches.back();
        gemv.kernel.name.insert(0, "interleaved_");
        gemv.kernel.constants[TILES_AT] = 0;
        gemv.kernel.constants[TILE_BYTES] = 8 * int64_t(info(format).row_bytes(columns));
        gemv.arguments.words[offsetof(ProductArguments, weights) / sizeof(Address)] = blocks;
      }
    }
    const std::string name(info(format).name);
    std::vector<double> times = race(name, forms, *output.buffer, 10);
    for (double& time : times) time *= 1e6;
    fmt::print("| {} | {:.0f} |\n", name, fmt::join(times, " | "));
  }
};

void run(std::string_view name) {
  std::string gemv = source_files().at("gemv.kernel");
  source_files()["interleaved_gemv.kernel"] =
      gemv.insert(gemv.find("SHARED {"), interleaved_fetches);
  const auto device = open_device(name);
  fmt::print(
      "{}, 14,336 x 4,096, in microseconds\n\n"
      "| Format | Interleaved, 16 lanes | 32 lanes | Reordered, 16 lanes | 32 lanes |\n"
      "|---|---:|---:|---:|---:|\n",
      device->info().description);
  Layouts layouts(dynamic_cast<GpuDevice&>(*device));
  for (const Format format : {Format::Q4_K, Format::Q5_K, Format::Q6_K}) layouts.compare(format);
}

}  // namespace
}  // namespace gannet::benchmark

int main(int count, char** arguments) try {
  gannet::benchmark::run(count > 1 ? arguments[1] : "SYCL0");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sycl_techniques: " << error.what() << '\n';
  return 1;
}
