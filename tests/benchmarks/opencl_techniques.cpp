// Times each of the kernels' techniques beside its plain form, and prints a Markdown table.
//
//   opencl_techniques [DEVICE]
//
// A time is of one launch among many in a row, as a model would make them.
#include <fmt/core.h>

#include <iostream>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/devices.h"
#include "kernels/gpu/copy.h"
#include "kernels/gpu/program_text.h"
#include "tests/benchmarks/contest.h"
#include "tests/benchmarks/plain_forms.h"
#include "tests/benchmarks/workload.h"

namespace gannet::benchmark {
namespace {

using namespace gpu;

class Techniques : Contest {
 public:
  using Contest::Contest;

  void get_rows() {
    constexpr int columns = 524'288;
    const HostMatrix table = random_.matrix(Format::F32, 2, columns);
    const auto weight = device_.upload(table, Device::Use::Lookup);
    const View output{floats(columns), 0, 1, columns, columns};
    const Program ours = lowered(GetRows{weight.get(), output});
    const Launch plain{{"plain_get_rows", {{THREADS, plain_threads}, {COLUMNS, columns}}},
                       GetRowsArguments{ours.step->address(), address_of(holding(table.data)),
                                        address_of(output), columns},
                       {1, 1, 1}};
    compare("get_rows, 1 x 524,288", ours, plain, *output.buffer, 100);
  }

  // The sources' rows are one float apart from being dense.
  void copy(uint width, uint sets, bool joins) {
    constexpr uint rows = 8192;
    const auto array = [&](const Buffer* buffer, uint extent, uint stride) {
      return StridedArray{
          address_of(buffer), TYPE_F32, {extent, rows, sets, 1}, {1, stride, stride * rows, 0}};
    };
    const auto source = [&](uint extent) {
      return array(floats(size_t(extent + 1) * rows * sets), extent, extent + 1);
    };
    Buffer* output = floats(size_t(width) * rows * sets);
    const StridedArray to = array(output, width, width);
    const Launch ours =
        joins ? concat_launch(source(width - 1), source(1), 0, to) : copy_launch(source(width), to);
    const Launch plain{
        {"plain_copy", {{THREADS, plain_threads}}}, ours.arguments, {rows, int(sets), 1}};
    compare(fmt::format("{}, {} x 8,192 x {}", joins ? "concat" : "cpy", sets, width),
            {.launches = {ours}, .step = device_.reserve(sizeof(Token), Device::Reader::Device)},
            plain, *output, 100);
  }

  void gemv() {
    constexpr int rows = 248'320;
    constexpr int columns = 4096;
    const HostMatrix matrix = repeated_rows(random_, Format::Q6_K, rows, columns);
    const auto weight = device_.upload(matrix, Device::Use::Product);
    const View input{floats(columns), 0, 1, columns, columns};
    const View output{floats(rows), 0, 1, rows, rows};
    const Program ours = lowered(Linear{input, {{weight.get(), output}}});
    const Address blocks = address_of(holding(matrix.data));
    const Launch plain{
        {"plain_q6_k_gemv", {{THREADS, plain_threads}, {COLUMNS, columns}, {ROWS_0, rows}}},
        ProductArguments{
            .source = address_of(input), .weights = {blocks}, .results = {address_of(output)}},
        flat_grid(rows, 1)};
    const double seconds = compare("Q6_K gemv, 248,320 x 4,096", ours, plain, *output.buffer, 10);

    const auto vectors = uint(matrix.data.size() / 16);
    const Launch reader{
        {"read_everything", {{THREADS, least_threads}, {CHUNK_UNITS, 8}}},
        ElementwiseArguments{.left = blocks, .result = address_of(output), .width = vectors},
        flat_grid(divide_up(vectors, 8), least_threads)};
    const double least = time({.launches = {reader}, .step = ours.step}, 10);
    const double gigabytes = double(matrix.data.size()) / 1e9;
    fmt::print("\nThe gemv streams {:.0f} GB/s: {:.0f}% of the {:.0f} GB/s of only reading.\n",
               gigabytes / seconds, 100 * least / seconds, gigabytes / least);
  }

 private:
  // Prints a row, and returns our time.
  double compare(const std::string& name, const Program& ours, const Launch& plain, Buffer& output,
                 int repeats) {
    Program theirs = ours;
    theirs.launches = {plain};
    const std::vector<double> seconds = race(name, {theirs, ours}, output, repeats);
    fmt::print("| {} | {:.1f} | {:.1f} | {:.1f} |\n", name, seconds[0] * 1e6, seconds[1] * 1e6,
               seconds[0] / seconds[1]);
    return seconds[1];
  }
};

void run(std::string_view name) {
  if (!name.starts_with("OpenCL")) fail("{} is not an OpenCL device", name);
  source_files().insert({{"plain_get_rows.kernel", plain_get_rows},
                         {"plain_copy.kernel", plain_copy},
                         {"plain_q6_k_gemv.kernel", plain_q6_k_gemv},
                         {"read_everything.kernel", read_everything}});
  const auto device = open_device(name);
  fmt::print("{}\n\n| Kernel | Plain, us | gannet, us | Gain |\n|---|---:|---:|---:|\n",
             device->info().description);
  Techniques contest(dynamic_cast<GpuDevice&>(*device));
  contest.get_rows();
  for (const bool joins : {false, true}) {
    for (const uint sets : {1, 64}) {
      for (const uint width : {3, 4}) contest.copy(width, sets, joins);
    }
  }
  contest.gemv();
}

}  // namespace
}  // namespace gannet::benchmark

int main(int count, char** arguments) try {
  gannet::benchmark::run(count > 1 ? arguments[1] : "OpenCL0");
  return 0;
} catch (const std::exception& error) {
  std::cerr << "opencl_techniques: " << error.what() << '\n';
  return 1;
}
