// Every command, format and device against the reference. Tests are named DEVICE.OP_VARIANT:
//   test_kernels --gtest_filter='cpu_avx2.linear_q4_K*:vulkan*.attention*'
// A GPU compiles a pipeline for each shape, so shapes are few and awkward.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/gpu_device.h"
#include "tests/kernels/copy_test.h"
#include "tests/kernels/exact_product_test.h"
#include "tests/kernels/expert_test.h"
#include "tests/kernels/rig.h"
#include "tests/kernels/segment_test.h"
#include "tests/kernels/shortlist_test.h"
#include "tests/support/devices.h"

namespace gannet::test {
namespace {

using Commands = Rig::Commands;
using Pairs = Rotation::Pairs;

constexpr double f32_limit = 1e-4;  // For commands that have no reason to round to 16 bits.
constexpr float beyond_f16 = 3e5f;

int odd_columns(Format format) {
  const int block = info(format).block_size;
  return block == 256 ? 768 : block <= 32 ? 352 : 256 + block;
}

void get_rows(Rig& rig, Format format) {
  rig.limit = f32_limit;
  const int columns = odd_columns(format);
  for (const auto use : {Device::Use::Lookup, Device::Use::Both}) {
    const Weight* table = rig.weight(format, 77, columns, use);
    rig.strided = use == Device::Use::Both;
    rig.run({1, 1, 33}, [&] { return Commands{GetRows{table, rig.output(columns)}}; });
  }
}

// As long as a layer of Qwen3.5's recurrent state.
void get_rows_long(Device& device) {
  constexpr int columns = 524'288;
  auto* gpu = dynamic_cast<gpu::GpuDevice*>(&device);
  if (gpu != nullptr && gpu->hardware().largest_buffer < gpu::GpuDevice::most_sent_bytes) {
    GTEST_SKIP() << "the imitated buffers are smaller than one row";
  }
  Rig rig(device);
  rig.limit = f32_limit;
  const Weight* table = rig.weight(Format::F32, 2, columns, Device::Use::Lookup);
  rig.run({1}, [&] { return Commands{GetRows{table, rig.output(columns)}}; });
}

void run_linear(Rig& rig, const Weight* weight, const std::vector<int>& steps,
                const Rig::Fill& fill = {}) {
  rig.run(steps, [&] {
    const View input = fill ? rig.input(weight->columns, fill) : rig.input(weight->columns);
    return Commands{Linear{input, {{weight, rig.output(weight->rows)}}}};
  });
}

// Eight bits hold these inputs exactly, so a weight that is one step out shows.
float exact_in_8_bits(Rig& rig, int column) {
  return float(column % 16 == 5 ? 127 : rig.random.below(255) - 127) / 64;
}

void linear(Rig& rig, Format format) {
  const int block = std::max(32, info(format).block_size);
  run_linear(rig, rig.weight(format, 32, block), {1, 16});
  run_linear(rig, rig.weight(format, 160, 256 * 9), {1, 40});
  rig.strided = true;
  const Weight* tied = rig.weight(format, 77, odd_columns(format), Device::Use::Both);
  run_linear(rig, tied, {1, 1, 3, 8, 33, 130});

  // Tokens of very different sizes, a silent one among them.
  run_linear(rig, tied, {1, 3, 33}, [&](int token, int) {
    const float amplitudes[] = {beyond_f16, 1e-3f, 0, 1};
    return rig.random.between(-1, 1) * amplitudes[token % 4];
  });
  rig.limit = 3e-3;
  run_linear(rig, tied, {1, 3, 33}, [&](int, int column) { return exact_in_8_bits(rig, column); });
}

// All that a format has of its own is its decoder, which this runs in each kernel.
void decoder(Rig& rig, Format format) {
  const int columns = odd_columns(format);
  const Weight* table = rig.weight(format, 77, columns, Device::Use::Both);
  rig.limit = f32_limit;
  rig.run({33}, [&] { return Commands{GetRows{table, rig.output(columns)}}; });
  rig.limit = 3e-3;
  run_linear(rig, table, {1, 33}, [&](int, int column) { return exact_in_8_bits(rig, column); });
}

void scaled_products(Rig& rig) {
  const Weight* scaled[] = {rig.stack(Format::NVFP4, 72, 320, 1, true),
                            rig.stack(Format::NVFP4, 72, 320, 1, true)};
  const Weight* plain = rig.weight(Format::NVFP4, 72, 320);
  const Vector bias = rig.vector(72, -1, 1);
  rig.fused = true;
  rig.run({1, 33}, [&] {
    return Commands{
        Linear{rig.input(320), {{plain, rig.output(72)}, {scaled[0], rig.output(72), bias}}},
        GatedLinear{rig.input(320), scaled[0], scaled[1], Activation::Gelu, rig.output(72)}};
  });
}

void linear_token_counts(Rig& rig) {
  run_linear(rig, rig.weight(Format::Q4_K, 67, 512), {2, 4, 5, 6, 7, 9, 17, 64, 65, 260});
  run_linear(rig, rig.weight(Format::F16, 67, 96), {2, 4, 5, 6, 7, 9, 17, 64, 65, 260});
}

void linear_extreme_shapes(Rig& rig) {
  run_linear(rig, rig.weight(Format::Q8_0, 66'003, 32), {1, 9});  // Past 65,535 workgroups.
  run_linear(rig, rig.weight(Format::Q6_K, 24, 256 * 67), {1, 9});
  run_linear(rig, rig.weight(Format::F32, 2, 64), {33});
}

void linear_fused(Rig& rig, Format format) {
  const int columns = odd_columns(format);
  const Weight* weight = rig.weight(format, 77, columns);
  const Norm norm = rig.norm(columns);
  const Vector bias = rig.vector(77, -1, 1);
  rig.fused = rig.strided = true;
  rig.run({1, 3, 33}, [&] {
    const Linear::Product product{weight, rig.output(77), bias, rig.input(77)};
    return Commands{Linear{rig.input(columns, beyond_f16), {product}, norm}};
  });
}

void linear_products(Rig& rig, const std::vector<Format>& formats) {
  const int rows[] = {192, 67, 64, 20};
  std::vector<Linear::Product> products;
  for (size_t i = 0; i < formats.size(); ++i) {
    const Vector bias = i == 1 ? rig.vector(rows[i], -1, 1) : Vector{};
    products.push_back({.weight = rig.weight(formats[i], rows[i], 512), .bias = bias});
  }
  const Norm norm = rig.norm(512);
  rig.fused = true;
  rig.run({1, 1, 5, 70}, [&] {
    for (Linear::Product& product : products) product.output = rig.output(product.weight->rows);
    return Commands{Linear{rig.input(512, 0.01f), products, norm}};  // Epsilon matters here.
  });
}

void gated_linear(Rig& rig, Format gate_format, Format up_format,
                  Activation activation = Activation::Silu) {
  const int columns = odd_columns(gate_format);
  const Weight* gate = rig.weight(gate_format, 100, columns);
  const Weight* up = rig.weight(up_format, 100, columns);
  std::optional<Norm> norm;
  if (activation == Activation::Silu) norm = rig.norm(columns);
  rig.fused = rig.strided = true;
  rig.run({1, 3, 70}, [&] {
    return Commands{GatedLinear{rig.input(columns), gate, up, activation, rig.output(100), norm}};
  });
}

View last_rows(View view, int rows) {
  view.offset += size_t(view.rows - rows) * view.stride;
  view.rows = rows;
  return view;
}

// Each command feeds the next, and the last takes only the last token, as in a model.
void chain(Rig& rig, Format format) {
  const Weight* out = rig.weight(format, 256, 512);
  const Weight* gate = rig.weight(format, 512, 256);
  const Weight* up = rig.weight(format, 512, 256);
  const Weight* head = rig.weight(format, 77, 256);
  const Norm norms[] = {rig.norm(256), rig.norm(256)};
  rig.fused = true;
  for (const float size : {1.0f, beyond_f16}) {
    rig.run({1, 1, 4, 33}, [&] {
      const View x = rig.output(256), hidden = rig.output(512), y = rig.output(256);
      return Commands{
          Linear{rig.input(512, size), {{out, x, {}, rig.input(256, size)}}},
          GatedLinear{x, gate, up, Activation::Silu, hidden, norms[0]},
          Linear{hidden, {{out, y, {}, x}}},
          Linear{last_rows(y, 1), {{head, last_rows(rig.output(77), 1)}}, norms[1]},
      };
    });
    rig.profiled = true;
  }
}

void rms_norm(Rig& rig, bool fused) {
  struct Case {
    int width, run;
    float amplitude;
  };
  rig.limit = f32_limit;
  rig.fused = fused;
  for (const Case c : {Case{4128, 4128, beyond_f16}, {352, 352, 0.005f}, {216, 72, 1}}) {
    const Norm norm = rig.norm(c.run);
    rig.run({1, 33}, [&] {
      RmsNorm command{rig.input(c.width, c.amplitude), norm, rig.output(c.width)};
      if (rig.fused) command.residual = rig.input(c.width);
      if (rig.fused) command.factor = 0.7f;
      return Commands{command};
    });
    rig.strided = true;
  }
}

void elementwise(Rig& rig) {
  rig.limit = f32_limit;
  for (const int width : {1056, 77}) {
    const Vector bias = rig.vector(width, -1, 1), biases = rig.vector(4 * width, -1, 1);
    rig.run({1, 33}, [&] {
      Commands all{Add{rig.input(width, beyond_f16), rig.input(width, 1e5f), rig.output(width)},
                   AddBias{rig.input(width), bias, rig.output(width)},
                   Scale{rig.input(width), -1.5f, false, rig.output(width)},
                   Scale{rig.input(width, 2000), 30, true, rig.output(width)},
                   Scale{rig.input(width, 40), 30, true, rig.output(width)},
                   Concat{rig.input(3 * 8), rig.input(3 * width), 3, rig.output(3 * (8 + width))}};
      const View experts =
          rig.input(3, [](int token, int slot) { return float((token + slot) % 4); });
      all.emplace_back(AddBias{rig.input(3 * width), biases, rig.output(3 * width), experts});
      all.emplace_back(
          Gate{rig.input(5, 4), Activation::Sigmoid, rig.input(5 * width), rig.output(5 * width)});
      for (const float size : {10.0f, 200.0f}) {
        all.emplace_back(
            Gate{rig.input(width, size), {}, rig.input(width, 10), rig.output(width), 7});
      }
      for (const auto activation :
           {Activation::Identity, Activation::Silu, Activation::Sigmoid, Activation::Gelu}) {
        for (const float size : {4.0f, 200.0f}) {  // exp(200) overflows.
          all.emplace_back(
              Gate{rig.input(width, size), activation, rig.input(width), rig.output(width)});
        }
      }
      return all;
    });
    rig.strided = true;
  }
}

void temperature(Rig& rig) {
  rig.limit = f32_limit;
  for (const int width : {1056, 77}) {
    rig.run({1, 33, 1, 1}, [&] {
      return Commands{Temperature{rig.input(width), 0.3f, 7, rig.output(width)}};
    });
    rig.position += 60'000;
    rig.strided = true;
  }
}

void hadamard(Rig& rig) {
  rig.limit = f32_limit;
  for (const int block_size : {1, 4, 32, 1024, Hadamard::max_block_size}) {
    std::vector<float> values(std::max(96, 2 * block_size));
    for (float& sign : values) sign = float(2 * rig.random.below(2) - 1);
    const Vector signs = rig.vector(values);
    const int width = 2 * signs.size();
    rig.run({1, 3}, [&] {
      return Commands{Hadamard{rig.input(width), signs, block_size, false, rig.output(width)},
                      Hadamard{rig.input(width), signs, block_size, true, rig.output(width)}};
    });
    rig.strided = true;
  }
}

void rope(Rig& rig, Pairs pairs) {
  struct Case {
    int head_size, turned;
    float magnitude;
  };
  for (const Case c : {Case{64, 64, 1}, {72, 72, 1.2f}, {256, 64, 1}}) {
    const Rotation turn = rig.rotation(pairs, c.turned, c.magnitude);
    const int width = 3 * c.head_size;
    rig.run({1, 33, 1}, [&] {
      return Commands{Rope{rig.input(width), c.head_size, turn, rig.output(width)}};
    });
    rig.position += 60'000;
    rig.strided = true;
  }
}

struct AttentionCase {
  const char* name;
  int heads, kv_heads, head_size;
  Format keys = Format::F16, values = Format::F16;
  std::vector<int> steps = {1, 1, 5, 33, 1, 130, 1, 2};
  int window = 0;
  int turned = 0;  // By a fused rotation.
  Pairs pairs = Pairs::HalfSplit;
  bool norms = false, gate = false;
  float amplitude = 2;  // Of queries and keys.
  int latent = 0;
  bool slides = false;  // In one page.
  bool shared = false;  // With a second command.
  bool sinks = false;
};

class AttentionRun {
 public:
  AttentionRun(Rig& rig, const AttentionCase& c) : rig_(rig), case_(c) {
    command_ = {.cache = {.key_format = c.keys, .value_format = c.values},
                .head_size = c.head_size,
                .scale = 1 / std::sqrt(float(c.head_size)),
                .window = c.window,
                .latent_size = c.latent};
    command_.cache.slides = c.slides;
    if (c.turned > 0) command_.rotation = rig.rotation(c.pairs, c.turned, 1.1f);
    if (c.norms) command_.query_norm = rig.norm(c.head_size);
    if (c.norms) command_.key_norm = rig.norm(c.head_size);
    if (c.sinks) command_.sinks = rig.vector(c.heads, 0, 8);  // As large as the scores get.
    rig.fused = c.turned > 0 || c.norms || c.gate;
    rig.strided = c.heads % 2 == 1 || c.gate;
  }

  // Grows the cache first, by a copy, if the steps need it.
  void run(const std::vector<int>& steps) {
    int end = rig_.position;
    for (const int tokens : steps) end += tokens;
    KvCache& cache = command_.cache;
    std::vector<int32_t>& table = cache.slides ? rig_.window_pages : rig_.pages;
    const size_t pages = divide_up(end, KvCache::page_positions);
    if (pages > table.size()) {
      table.resize(pages);
      if (!cache.slides) std::iota(table.begin(), table.end(), 0);
      grow(cache.keys, cache.key_format);
      if (case_.latent == 0) grow(cache.values, cache.value_format);
    }
    rig_.run(steps, [&] {
      const int width = case_.heads * case_.head_size;
      command_.query = rig_.input(width, case_.amplitude);
      command_.key = rig_.input(kv_width(), case_.amplitude);
      if (case_.latent == 0) command_.value = rig_.input(kv_width());
      if (case_.gate) command_.gate = rig_.input(width, 3);
      command_.output = rig_.output(case_.heads * command_.value_size());
      if (!case_.shared) return Commands{command_};
      Attention second = command_;
      second.query = rig_.input(width, case_.amplitude);
      second.key = second.value = {};
      second.key_norm.reset();
      second.output = rig_.output(width);
      second.shared_heads = case_.kv_heads;
      return Commands{command_, second};
    });
  }

 private:
  int kv_width() const { return case_.kv_heads * case_.head_size; }

  void grow(Buffer*& buffer, Format format) {
    const size_t pages = case_.slides ? 1 : rig_.pages.size();
    Buffer* longer =
        rig_.zeros(info(format).row_bytes(kv_width()) * pages * KvCache::page_positions);
    if (buffer != nullptr) rig_.device().copy(*buffer, 0, *longer, 0, buffer->bytes());
    buffer = longer;
  }

  Rig& rig_;
  const AttentionCase& case_;
  Attention command_;
};

std::vector<AttentionCase> attention_cases() {
  using enum Format;
  return {
      {"64_ratio1", 2, 2, 64},
      {"72_ratio3", 3, 1, 72},
      {"128_ratio4", 8, 2, 128},
      {"256_ratio4", 4, 1, 256},
      {"64_ratio7", 7, 1, 64, F16, F16, {8, 3, 4, 6, 7, 64, 1}},
      {"32_ratio16", 16, 1, 32},
      {"f32", 3, 1, 72, F32, F32},
      {"q8_0", 6, 2, 64, Q8_0, Q8_0},
      {"q4_0", 4, 1, 128, Q4_0, Q4_0},
      {"q8_0_q4_0", 3, 1, 96, Q8_0, Q4_0},
      {"q8_0_f16", 2, 2, 64, Q8_0, F16},
      {.name = "window", .heads = 4, .kv_heads = 2, .head_size = 64, .window = 37},
      {.name = "sinks",
       .heads = 6,
       .kv_heads = 2,
       .head_size = 64,
       .steps = {1, 5, 300, 1},
       .sinks = true},
      {"fused_rope", 6, 2, 64, F16, F16, {1, 33, 1, 130, 3}, 0, 64, Pairs::Adjacent},
      {"fused_rope_72", 3, 1, 72, F16, F16, {1, 33, 1, 3}, 0, 72},
      {"fused_norm_rope", 8, 2, 128, F16, F16, {1, 33, 1, 130, 3}, 0, 128, Pairs::HalfSplit, true},
      {"fused_all", 4, 2, 256, F16, F16, {1, 33, 1, 3}, 0, 64, Pairs::HalfSplit, true, true},
      {"fused_q8_0", 4, 1, 64, Q8_0, Q8_0, {1, 33, 1, 3}, 20, 64, Pairs::HalfSplit, true, true},
      {"512_ratio4", 4, 1, 512, F16, F16, {1, 33, 1}},
      {.name = "latent",
       .heads = 5,
       .kv_heads = 1,
       .head_size = 576,
       .steps = {1, 33, 1},
       .turned = 64,
       .pairs = Pairs::Adjacent,
       .latent = 512},
      {.name = "latent_q8_0",
       .heads = 4,
       .kv_heads = 1,
       .head_size = 96,
       .keys = Q8_0,
       .steps = {130, 130, 1, 3},
       .latent = 64},
      {.name = "ring_shared",
       .heads = 4,
       .kv_heads = 2,
       .head_size = 64,
       .steps = {130, 130, 1, 130, 1, 130, 1},
       .window = 100,
       .turned = 64,
       .norms = true,
       .slides = true,
       .shared = true},
  };
}

// The cache grows twice, and then the sequence goes back and leaves stale entries ahead of it.
void attention_growth(Rig& rig, Format format, int window) {
  const AttentionCase c{"", 4, 2, 64, format, format, {}, window};
  AttentionRun attention(rig, c);
  attention.run({130, 125, 1});
  attention.run({1, 130, 125});
  attention.run({1, 520, 1, 1, 5});
  rig.position = 250;
  attention.run({1, 5, 1, 130});
}

// Scores of hundreds overflow a softmax that does not subtract their peak.
void attention_sharp(Rig& rig) {
  const AttentionCase c{.heads = 2, .kv_heads = 2, .head_size = 64, .amplitude = 12};
  rig.limit = 2e-2;  // A score of 100 in f16 is out by up to 0.03, and so its share by 3%.
  AttentionRun(rig, c).run(c.steps);
}

void causal_conv(Rig& rig, int channels, int length, Activation activation, bool gates) {
  const Convolution kernel = rig.convolution(channels, length);
  rig.limit = f32_limit;
  rig.fused = rig.strided = gates;
  const auto make = [&] {
    CausalConv command{rig.input(channels, 3), kernel, activation, rig.output(channels)};
    if (gates) command.input_gate = rig.input(channels);
    if (gates) command.output_gate = rig.input(channels);
    return Commands{command};
  };
  rig.run({1, 2, 1, 1, 33, 1, 2, 130, 5, 1}, make);
  rig.device().clear(*kernel.state, 0, kernel.state->bytes());
  rig.position = 0;
  rig.run({5, 1}, make);
}

void gated_delta(Rig& rig, int key_heads, int value_heads, int size, bool fused,
                 bool groups_values) {
  const int width = value_heads * size;
  const int channels = 2 * key_heads * size + width;
  GatedDelta command = rig.gated_delta(key_heads, value_heads, size, fused);
  command.groups_values = groups_values;
  rig.fused = fused;
  rig.strided = size != 64;
  rig.run({1, 2, 1, 33, 1, 130, 5, 1}, [&] {
    command.qkv = rig.input(channels, 2);
    command.alpha = rig.input(value_heads, [&](int token, int) {
      return token == 20 ? 100 : rig.random.between(-3, 3);  // exp(100) overflows.
    });
    command.beta = rig.input(value_heads, 3);
    if (fused) command.gate = rig.input(width, 3);
    command.output = rig.output(width);
    return Commands{command};
  });
}

void buffers(Device& device) {
  const auto read = [&](const Buffer& buffer, size_t offset, size_t bytes) {
    std::string text(bytes, '?');
    device.read(buffer, offset, std::as_writable_bytes(std::span(text)));
    return text;
  };
  for (const auto reader : {Device::Reader::Device, Device::Reader::Host}) {
    const auto small = device.allocate(12, reader);
    const auto large = device.allocate(20, Device::Reader::Device);
    device.write(*small, 4, std::as_bytes(std::span("abcd", 4)));
    device.write(*large, 8, std::as_bytes(std::span("efghijkl", 8)));
    device.copy(*small, 0, *large, 0, 12);
    EXPECT_EQ(read(*large, 4, 16), std::string("abcd\0\0\0\0ijkl\0\0\0\0", 16));
    device.write(*large, 0, std::as_bytes(std::span("mnop", 4)));
    device.copy(*large, 0, *small, 0, 12);
    EXPECT_EQ(read(*small, 0, 12), std::string("mnopabcd\0\0\0\0", 12));
    device.copy(*large, 12, *large, 4, 4);
    EXPECT_EQ(read(*large, 0, 16), std::string("mnopijkl\0\0\0\0ijkl", 16));
    device.copy(*large, 0, *small, 8, 4);
    device.clear(*small, 4, 4);
    EXPECT_EQ(read(*small, 0, 12), std::string("mnop\0\0\0\0mnop", 12));
  }
}

std::vector<DeviceTest> suite() {
  using enum Format;
  std::vector<DeviceTest> tests = copy_tests();
  std::ranges::copy(expert_tests(), std::back_inserter(tests));
  std::ranges::copy(segment_tests(), std::back_inserter(tests));
  std::ranges::copy(exact_product_tests(), std::back_inserter(tests));
  tests.push_back({"shortlist", shortlist, true});
  tests.push_back({"buffers", buffers});
  tests.push_back({"get_rows_long", get_rows_long});
  const auto add = [&](const std::string& name, auto test, auto... arguments) {
    tests.push_back(on_a_rig(name, test, arguments...));
  };
  for (const FormatInfo& row : all_formats()) {
    constexpr Format common[] = {F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q4_K, Q5_K, Q6_K};
    if (std::ranges::count(common, row.format) == 0) {
      add(fmt::format("decoder_{}", row.name), decoder, row.format);
      continue;
    }
    add(fmt::format("get_rows_{}", row.name), get_rows, row.format);
    add(fmt::format("linear_{}", row.name), linear, row.format);
    add(fmt::format("linear_{}_fused", row.name), linear_fused, row.format);
    add(fmt::format("gated_linear_{}", row.name), gated_linear, row.format, row.format,
        Activation::Silu);
  }
  add("scaled_products", scaled_products);
  add("linear_token_counts", linear_token_counts);
  add("linear_extreme_shapes", linear_extreme_shapes);
  add("linear_products_k", linear_products, std::vector{Q4_K, Q4_K, Q6_K});
  add("linear_products_float", linear_products, std::vector{F16, F16, F32});
  add("linear_products_quantized", linear_products, std::vector{Q5_K, Q4_0, Q8_0, Q5_1});
  add("linear_products_mixed", linear_products, std::vector{Q6_K, Q4_K, F32, BF16});
  add("gated_linear_mixed", gated_linear, Q4_K, Q6_K, Activation::Silu);
  add("gated_linear_sigmoid", gated_linear, Q8_0, Q8_0, Activation::Sigmoid);
  for (const Format format : {F16, Q4_0, Q4_K}) {
    add(fmt::format("chain_{}", info(format).name), chain, format);
  }
  add("rms_norm", rms_norm, false);
  add("rms_norm_fused", rms_norm, true);
  add("elementwise", elementwise);
  add("temperature", temperature);
  add("hadamard", hadamard);
  add("rope_adjacent", rope, Pairs::Adjacent);
  add("rope_half_split", rope, Pairs::HalfSplit);
  for (const AttentionCase& c : attention_cases()) {
    add(fmt::format("attention_{}", c.name), [c](Rig& rig) { AttentionRun(rig, c).run(c.steps); });
  }
  add("attention_growth_f16", attention_growth, F16, 0);
  add("attention_growth_q8_0", attention_growth, Q8_0, 0);
  add("attention_growth_window", attention_growth, F16, 300);
  add("attention_sharp", attention_sharp);
  add("gated_delta_grouped", gated_delta, 2, 6, 32, true, true);
  add("causal_conv_silu", causal_conv, 352, 4, Activation::Silu, false);
  add("causal_conv_short", causal_conv, 96, 2, Activation::Identity, false);
  add("causal_conv_fused", causal_conv, 1056, 3, Activation::Identity, true);
  add("gated_delta_32", gated_delta, 2, 6, 32, false, false);
  add("gated_delta_64", gated_delta, 3, 3, 64, false, false);
  add("gated_delta_128", gated_delta, 1, 2, 128, false, false);
  add("gated_delta_32_fused", gated_delta, 3, 3, 32, true, false);
  add("gated_delta_64_fused", gated_delta, 2, 6, 64, true, false);
  add("gated_delta_128_fused", gated_delta, 2, 4, 128, true, false);
  return tests;
}

}  // namespace
}  // namespace gannet::test

int main(int argc, char** argv) {
  return gannet::test::run_on_every_device(argc, argv, gannet::test::suite());
}
