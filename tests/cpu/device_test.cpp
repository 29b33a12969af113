// What the CPU promises beyond the suites that every device passes.
#include <gtest/gtest.h>

#include <numeric>

#include "kernels/base/arithmetic.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/isa.h"
#include "kernels/reference/blocks.h"
#include "kernels/reference/checked_device.h"
#include "kernels/reference/reference_device.h"
#include "tests/support/loaded_model.h"
#include "tests/support/random.h"

namespace gannet::test {
namespace {

// The logits of a prompt that spans two pages of the cache, and of one token after it.
std::vector<float> run(const ModelFile& file, const DeviceOptions& options) {
  const auto device = open_cpu_device(options);
  const auto model = file.load(*device);
  Session session(*model, {});
  const std::vector<Token> tokens = some_tokens(271);
  std::vector<float> logits = finish(session, std::span(tokens).first(270), 2);
  for (const float logit : finish(session, tokens)) logits.push_back(logit);
  return logits;
}

TEST(CpuDevice, NeitherThreadsNorRepackingChangeABit) {
  for (const TinyOptions& options : {TinyOptions{"qwen35", Format::Q4_K},
                                     {"lfm2", Format::Q8_0},
                                     {"deepseek2", Format::IQ4_XS}}) {
    SCOPED_TRACE(options.architecture);
    const ModelFile file(options);
    const std::vector<float> expected = run(file, {.threads = 1});
    EXPECT_EQ(run(file, {.threads = 5}), expected);
    EXPECT_EQ(run(file, {.threads = 2, .repack = false}), expected);
  }
}

// The products of a matrix with the tokens of `values`. Each token's are padded to a multiple of 4.
std::vector<float> multiply(Device& device, const HostMatrix& matrix,
                            const std::vector<float>& values) {
  const int tokens = int(values.size()) / matrix.columns, stride = round_up(matrix.rows, 4);
  std::vector<float> sums(size_t(tokens) * stride);
  const auto weight = device.upload(matrix, Device::Use::Product);
  const auto input = device.allocate(values.size() * sizeof(float), Device::Reader::Device);
  const auto output = device.allocate(sums.size() * sizeof(float), Device::Reader::Host);
  device.write(*input, 0, std::as_bytes(std::span(values)));
  const Command linear =
      Linear{.input = {input.get(), 0, tokens, matrix.columns, matrix.columns},
             .products = {{weight.get(), {output.get(), 0, tokens, matrix.rows, stride}}}};
  const Segment segment{.rows = tokens};
  device.compile({&linear, 1}, {.segment_rows = tokens})
      ->run({std::vector<Token>(tokens), {&segment, 1}});
  device.read(*output, 0, std::as_writable_bytes(std::span(sums)));
  return sums;
}

std::vector<float> repeated(const std::vector<float>& values, int times) {
  std::vector<float> all;
  for (int i = 0; i < times; ++i) all.insert(all.end(), values.begin(), values.end());
  return all;
}

// Whether its gemm rounds to bf16, and not to 8 bits.
bool has_matrix_units(const CpuIsa& isa) {
  return cpu::choose_isa(isa.name).kernels.task_tiles > 1;
}

// A row of 256 weights whose bytes are all `fill`, except that its scales are 1 and 0, and the
// factors of Q6_K and of the first half of Q4_K and Q5_K are not 0.
std::vector<std::byte> extreme_row(const FormatInfo& format, uint8_t fill) {
  std::vector<std::byte> row(format.row_bytes(256), std::byte{fill});
  for (size_t start = 0; start < row.size(); start += format.block_bytes) {
    std::byte* block = &row[start];
    if (format.format == Format::Q6_K) std::fill_n(block + 192, 16, std::byte{0x80});
    if (format.format == Format::Q4_K || format.format == Format::Q5_K)
      std::fill_n(block + 4, 4, std::byte{63});
    set_scales(format.format, 1, 0, block);
  }
  return row;
}

// Inputs that 8 bits hold exactly. Each 16 values sum to the most that they can, or to either side
// of the most that a 16-bit sum can take with Q4_K's weights, or with Q6_K's.
std::vector<std::vector<float>> extreme_inputs() {
  std::vector<std::vector<float>> inputs;
  for (const int total : {16 * 127, 1093, 1092, 1024, 1023}) {
    for (const int sign : {1, -1}) {
      std::vector<float>& input = inputs.emplace_back();
      for (int i = 0; i < 256; ++i) {
        const int value = i % 16 == 15 ? 127 : (total - 127 + i % 16) / 15;
        input.push_back(float(sign * value));
      }
    }
  }
  return inputs;
}

TEST(CpuDevice, TheLargestIntegersNeitherSaturateNorOverflow) {
  for (const CpuIsa& isa : cpu_isas()) {
    if (!isa.usable) continue;
    const auto device = open_cpu_device({.threads = 1, .cpu_isa = isa.name});
    for (const FormatInfo& format : all_formats()) {
      if (!format.quantized()) continue;
      for (const uint8_t fill : {0x00, 0x7f, 0x80, 0xff}) {
        const std::vector<std::byte> row = extreme_row(format, fill);
        std::vector<float> weights(256);
        dequantize(format.format, row, weights);
        for (const std::vector<float>& input : extreme_inputs()) {
          const double sum = std::inner_product(input.begin(), input.end(), weights.begin(), 0.0);
          for (const int tokens : {1, 2, small_step_rows + 1}) {
            if (tokens > small_step_rows && has_matrix_units(isa)) continue;
            EXPECT_NEAR(
                multiply(*device, {format.format, 1, 256, row}, repeated(input, tokens)).end()[-4],
                sum, 1e-5 * std::abs(sum))
                << isa.name << ", " << format.name << ", bytes of " << int(fill);
          }
        }
      }
    }
  }
}

// Tokens that 8 bits hold exactly, with scales from 1 to 4, but for up to four outliers in each 256
// values.
std::vector<float> tokens_with_outliers(Random& random, int tokens, int columns) {
  std::vector<float> values;
  for (int token = 0; token < tokens; ++token) {
    for (int first = 0; first < columns; first += 256) {
      std::vector<float> slab(std::min(256, columns - first));
      for (size_t i = 0; i < slab.size(); ++i) {
        const auto scale = int(i / 32 + token) % 4 + 1;
        slab[i] = float(scale * (i % 4 == 1 ? 127 : random.below(255) - 127));
      }
      for (int count = random.below(5); count > 0; --count) {
        slab[random.below(int(slab.size()))] =
            random.between(8000, 9000) * (count % 2 == 0 ? 1.0f : -1.0f);
      }
      values.insert(values.end(), slab.begin(), slab.end());
    }
  }
  return values;
}

TEST(CpuDevice, TheOutliersOfAPromptCostTheirNeighboursNoBits) {
  Random random;
  const auto reference = open_reference_device();
  for (const FormatInfo& format : all_formats()) {
    if (!format.quantized()) continue;
    const HostMatrix matrix = random.matrix(format.format, 72, round_up(384, format.block_size));
    const std::vector<float> values = tokens_with_outliers(random, 100, matrix.columns);
    const std::vector<float> expected = multiply(*reference, matrix, values);
    for (const CpuIsa& isa : cpu_isas()) {
      if (!isa.usable) continue;
      const auto device = open_cpu_device({.threads = 1, .cpu_isa = isa.name});
      EXPECT_LT(relative_error(multiply(*device, matrix, values), expected),
                has_matrix_units(isa) ? 3e-3 : 1e-5)
          << isa.name << ", " << format.name;
    }
  }
}

}  // namespace
}  // namespace gannet::test
