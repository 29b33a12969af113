#include "tests/kernels/rig.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <map>

#include "kernels/base/arithmetic.h"
#include "kernels/operands.h"

namespace gannet::test {

Rig::Rig(Device& tested)
    : device_(open_checked_device(tested, [this](const Comparison& c) { judge(c); })) {}

const Weight* Rig::weight(Format format, int rows, int columns, Device::Use use) {
  return weights_.emplace_back(device_->upload(random.matrix(format, rows, columns), use)).get();
}

const Weight* Rig::stack(Format format, int rows, int columns, int count, bool scaled) {
  HostMatrix matrices = random.matrix(format, rows + 3, columns, count);
  matrices.rows = rows;  // As with a gate that shares its tensor.
  if (scaled) matrices.scales = random.values(count, 0.5f, 2);
  return weights_.emplace_back(device_->upload(matrices, Device::Use::Product)).get();
}

Vector Rig::vector(const std::vector<float>& values) {
  Buffer* buffer = zeros(values.size() * sizeof(float));
  device_->write(*buffer, 0, std::as_bytes(std::span(values)));
  return {buffer};
}

Rotation Rig::rotation(Rotation::Pairs pairs, int turned, float magnitude) {
  std::vector<float> frequencies(turned / 2);
  for (int i = 0; i < turned / 2; ++i) frequencies[i] = std::pow(1e4f, -2.0f * i / turned);
  return {pairs, vector(frequencies), magnitude};
}

Convolution Rig::convolution(int channels, int length, int sequences) {
  Convolution made{vector(channels * length, -1, 1), length};
  made.state = zeros(sizeof(float) * made.state_floats() * sequences);
  return made;
}

GatedDelta Rig::gated_delta(int key_heads, int value_heads, int size, bool is_fused,
                            int sequences) {
  std::vector<float> decay = random.values(value_heads, -0.1f, -0.005f);
  decay.back() = -20;  // Forgets at once: a chunked kernel must not divide by what is kept.
  GatedDelta command{.decay = vector(decay),
                     .alpha_bias = vector(value_heads, -1, 1),
                     .key_heads = key_heads,
                     .value_heads = value_heads,
                     .head_size = size,
                     .epsilon = 1e-6f};
  command.state = zeros(sizeof(float) * command.state_floats() * sequences);
  if (is_fused) {
    command.convolution = convolution((2 * key_heads + value_heads) * size, 4, sequences);
    command.norm = norm(size);
  }
  return command;
}

Buffer* Rig::zeros(size_t bytes) {
  return buffers_.emplace_back(device_->allocate(bytes, Device::Reader::Device)).get();
}

View Rig::input(int width, float amplitude) {
  return input(width, [=, this](int, int) { return random.between(-amplitude, amplitude); });
}

View Rig::input(int width, Fill fill) {
  const int gap = strided ? 4 * (1 + int(making_->operands.size()) % 3) : 0;
  View view{nullptr, size_t(5 * gap), making_->tokens, width, round_up(width, 4) + gap};
  const size_t floats = view.offset + size_t(view.rows + (strided ? 1 : 0)) * view.stride;
  const auto reader = strided || fill ? Device::Reader::Device : Device::Reader::Host;
  auto buffer = device_->allocate(floats * sizeof(float), reader);
  view.buffer = buffer.get();
  making_->operands.push_back({std::move(buffer), view, std::move(fill), std::vector(floats, NAN)});
  return view;
}

View Rig::output(int width) { return input(width, Fill()); }

void Rig::run(const std::vector<int>& steps, const Make& make) {
  const auto most_pages = int(std::max({pages.size(), window_pages.size(), size_t{1}}));
  std::map<int, Prepared> by_size;
  for (const int tokens : steps) {
    Prepared& prepared = by_size[tokens];
    if (!prepared.plan) prepare(prepared, tokens, {1, tokens, most_pages}, make);
    if (!prepared.plan) return;
    const auto in_use = [&](std::span<const int32_t> table) {
      return table.empty() ? table
                           : table.first(divide_up(position + tokens, KvCache::page_positions));
    };
    const Segment segment{.position = position,
                          .rows = tokens,
                          .pages = in_use(pages),
                          .window_pages = in_use(window_pages)};
    step(prepared, {&segment, 1});
    if (testing::Test::HasFailure()) return;
    position += tokens;
  }
}

void Rig::prepare(Prepared& prepared, int tokens, const StepLimits& limits, const Make& make) {
  prepared.tokens = tokens;
  making_ = &prepared;
  prepared.commands = make();
  for (const Command& command : prepared.commands) {
    if (device_->supports(command)) continue;
    if (fused) GTEST_SKIP() << "the device refuses " << describe(command);
    FAIL() << "the device refuses " << describe(command);
  }
  prepared.plan = device_->compile(prepared.commands, limits);
}

void Rig::step(Prepared& prepared, std::span<const Segment> segments) {
  std::string trace = fmt::format("{}, {} views", describe(prepared.commands.front()),
                                  strided ? "strided" : "dense");
  for (const Segment& s : segments) {
    trace += fmt::format("; {} rows at position {} ({} drafts, replay {}, state {})", s.rows,
                         s.position, s.drafts, s.replay, s.state);
  }
  SCOPED_TRACE(trace);
  std::vector<Token> tokens(prepared.tokens);
  if (const auto* lookup = std::get_if<GetRows>(&prepared.commands.front())) {
    for (Token& token : tokens) token = random.below(lookup->table->rows);
    tokens.back() = lookup->table->rows - 1 - position % 2;
  }
  for (Operand& operand : prepared.operands) refill(operand);
  judged_ = 0;
  if (profiled) {
    const std::vector<KernelTime> times = prepared.plan->profile({tokens, segments});
    ASSERT_FALSE(times.empty());
    for (const KernelTime& time : times) {
      ASSERT_TRUE(time.command < prepared.commands.size() && !time.kernel.empty());
      ASSERT_GE(time.seconds, 0);
    }
  } else {
    ASSERT_TRUE(prepared.plan->run({tokens, segments}));
  }
  ASSERT_GE(judged_, int(prepared.commands.size()));
  for (const Operand& operand : prepared.operands) expect_no_stray_write(operand);
}

void Rig::refill(Operand& operand) {
  const View& view = operand.view;
  for (int t = 0; operand.fill && t < view.rows; ++t) {
    float* row = &operand.before[view.offset + size_t(t) * view.stride];
    for (int i = 0; i < view.width; ++i) row[i] = operand.fill(t, i);
  }
  device_->write(*view.buffer, 0, std::as_bytes(std::span(operand.before)));
}

void Rig::expect_no_stray_write(const Operand& operand) {
  const View& view = operand.view;
  std::vector<float> after(operand.before.size());
  device_->read(*view.buffer, 0, std::as_writable_bytes(std::span(after)));
  for (size_t i = 0; i < after.size(); ++i) {
    if (std::bit_cast<uint32_t>(after[i]) == std::bit_cast<uint32_t>(operand.before[i])) continue;
    const auto row = int((i - view.offset) / view.stride);
    const auto column = int((i - view.offset) % view.stride);
    if (!operand.fill && i >= view.offset && row < view.rows && column < view.width) continue;
    FAIL() << fmt::format("a stray write at float {} of an {} (offset {}, width {}, stride {})", i,
                          operand.fill ? "input" : "output", view.offset, view.width, view.stride);
  }
}

void Rig::judge(const Comparison& c) {
  ++judged_;
  last_output_.assign(c.actual.begin(), c.actual.end());
  const double allowed = limit.value_or(error_limit(c.command));
  const std::string what =
      fmt::format("command {}, {}, output of width {}", c.index, describe(c.command), c.width);
  // One wrong value hides in the norm of thousands. Alone, it may be ten times further out.
  for (size_t first = 0; first < c.expected.size(); first += c.width) {
    double squares = 0;
    for (const float value : c.expected.subspan(first, c.width)) squares += double(value) * value;
    const double rms = std::sqrt(squares / c.width);
    for (size_t i = first; i < first + c.width; ++i) {
      const double bound = 10 * allowed * (rms + std::abs(c.expected[i]));
      if (std::abs(c.actual[i] - c.expected[i]) <= bound) continue;
      FAIL() << fmt::format("{}: token {}, column {} is {}, not {} (error over all: {})", what,
                            first / c.width, i - first, c.actual[i], c.expected[i],
                            relative_error(c.actual, c.expected));
    }
  }
  EXPECT_LE(relative_error(c.actual, c.expected), allowed) << what;
}

}  // namespace gannet::test
