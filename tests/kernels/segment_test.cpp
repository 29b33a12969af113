#include "tests/kernels/segment_test.h"

#include <cmath>

#include "tests/kernels/sequences.h"

namespace gannet::test {
namespace {

using Commands = Rig::Commands;
using Steps = Sequences::Steps;

constexpr int mixed_pages = 3;  // That each sequence needs for the steps below.

// A part is a sequence, its rows, its drafts and how many of those are kept. There are four plans,
// of 280, 12, 34 and 1 rows.
Steps mixed_steps() {
  return {
      {{0, 250}, {1, 27}, {2, 3}},
      {{2, 53}, {1, 227}},
      {{2, 279}, {0, 1}},                    // The first crosses a page.
      {{0, 8, 7, 3}, {1, 3, 2, 2}, {2, 1}},  // So do the first two.
      {{2, 5, 4, 0}, {0, 1}, {1, 6, 3, 1}},  // The last has three rows that are no drafts.
      {{1, 12, 11, 11}},
      {{0, 16, 15, 15}, {1, 2, 1, 1}, {2, 16, 15, 7}},
      {{1, 100}, {0, 1}, {2, 179}},  // Each begins with a replay.
      {{2, 4, 3, 2}, {0, 4, 3, 0}, {1, 4, 3, 3}},
      {{2, 1}},
      {{0, 1}},
      {{1, 1}},
      {{0, 16, 15, 0}, {1, 16, 15, 14}, {2, 2}},  // The first goes back as far as any can.
      {{1, 6}, {0, 6}},
  };
}

// Small steps with drafts must give the kept rows the bits of single steps. `last` follows both.
void expect_exact_rows(
    Sequences& sequences, const Rig::Make& make, const std::function<void()>& clear_states = [] {},
    const Steps& last = {}) {
  const int most = small_step_rows, start = sequences.length(0);
  Steps drafting = {{{0, most, most - 1, 2}},
                    {{0, most, most - 1, most - 1}},
                    {{0, 4, 3, 0}},
                    {{1, 2, 1, 1}, {0, 2, 1, 1}},
                    {{0, 1}},
                    {{0, most, most - 1, 1}}};
  Steps single;
  for (const auto& parts : drafting) {
    for (const Sequences::Part& part : parts) {
      single.insert(single.end(), 1 + part.kept, {{part.sequence, 1}});
    }
  }
  for (Steps* steps : {&drafting, &single}) steps->insert(steps->end(), last.begin(), last.end());

  const auto found = sequences.run(drafting, make);
  if (testing::Test::HasFailure() || testing::Test::IsSkipped()) return;
  clear_states();
  sequences.restart_at(0, start);
  sequences.restart_at(1, 0);
  const auto expected = sequences.run(single, make);
  ASSERT_EQ(found.size(), expected.size());
  for (const auto& [place, row] : expected) {
    ASSERT_TRUE(found.at(place) == row)
        << "sequence " << place.first << ", position " << place.second << ": an error of "
        << relative_error(found.at(place), row);
  }
}

void positions(Rig& rig) {
  const Rotation turn = rig.rotation(Rotation::Pairs::HalfSplit, 64);
  Sequences sequences(rig, mixed_pages);
  rig.strided = true;
  sequences.run(mixed_steps(), [&] {
    return Commands{Rope{sequences.input(128), 64, turn, rig.output(128)},
                    Temperature{sequences.input(77), 0.3f, 7, rig.output(77)}};
  });
}

struct AttentionCase {
  int heads = 4, kv_heads = 2, head_size = 64;
  Format keys = Format::F16, values = Format::F16;
  int window = 0;
  bool slides = false;
  bool fused = false;
  bool shared = false;  // With a second command.
  int latent = 0;
};

// Its views are still absent.
Attention attention_of(Rig& rig, const Sequences& sequences, const AttentionCase& c) {
  const auto cache = [&](Format format) {
    return rig.zeros(sequences.cache_bytes(format, c.kv_heads * c.head_size));
  };
  Attention command{.cache = {cache(c.keys), c.latent > 0 ? nullptr : cache(c.values), c.keys,
                              c.values, c.slides},
                    .head_size = c.head_size,
                    .scale = 1 / std::sqrt(float(c.head_size)),
                    .window = c.window,
                    .latent_size = c.latent};
  if (c.fused) {
    command.rotation = rig.rotation(Rotation::Pairs::HalfSplit, 64);
    command.query_norm = rig.norm(c.head_size);
    command.key_norm = rig.norm(c.head_size);
  }
  rig.fused = rig.strided = c.fused;
  return command;
}

Commands with_views(Rig& rig, Sequences& sequences, const AttentionCase& c, Attention command) {
  const int width = c.heads * c.head_size, kv_width = c.kv_heads * c.head_size;
  command.query = sequences.input(width, 2);
  command.key = sequences.input(kv_width, 2);
  if (c.latent == 0) command.value = sequences.input(kv_width);
  if (c.fused) command.gate = sequences.input(width, 3);
  command.output = rig.output(c.heads * command.value_size());
  if (!c.shared) return {command};
  Attention second = command;
  second.query = sequences.input(width, 2);
  second.key = second.value = {};
  second.output = rig.output(width);
  second.shared_heads = c.kv_heads;
  return {command, second};
}

void attention(Rig& rig, const AttentionCase& c) {
  Sequences sequences(rig, mixed_pages, c.window);
  const Attention command = attention_of(rig, sequences, c);
  sequences.run(mixed_steps(), [&] { return with_views(rig, sequences, c, command); });
}

// The grid fits the longest segment, so the last one has tiles that lie far past the step's end.
// Only a tool that watches memory can see them read there: Oclgrind does, in `scripts/test
// --opencl`.
void attention_of_a_short_last_segment(Rig& rig) {
  const AttentionCase c{.heads = 4, .kv_heads = 1};
  Sequences sequences(rig, 1);
  const Attention command = attention_of(rig, sequences, c);
  sequences.run({{{0, 90}, {1, 2}}}, [&] { return with_views(rig, sequences, c, command); });
}

// The rows cross a page at 8,448. GPUs split so long a context among workgroups.
void deep_attention_is_exact(Rig& rig, const AttentionCase& c) {
  Sequences sequences(rig, 34, c.window);
  const Attention command = attention_of(rig, sequences, c);
  // To fill the cache is cheap with the fewest heads, and a window of one.
  Attention filler{.cache = command.cache, .head_size = c.head_size, .window = 1};
  sequences.run(Steps(21, {{0, 402}}),
                [&] { return with_views(rig, sequences, {.heads = c.kv_heads}, filler); });
  expect_exact_rows(sequences, [&] { return with_views(rig, sequences, c, command); });
}

// Against the reference with several sequences, or else bit for bit against single steps.
void run_recurrent(Rig& rig, Sequences& sequences, bool exact, const Rig::Make& make,
                   const std::vector<Buffer*>& states) {
  if (!exact) return void(sequences.run(mixed_steps(), make));
  const auto clear = [&] {
    for (Buffer* state : states) rig.device().clear(*state, 0, state->bytes());
  };
  expect_exact_rows(sequences, make, clear, {{{0, 40}}});
}

void causal_conv(Rig& rig, bool fused, bool exact) {
  constexpr int channels = 168;
  Sequences sequences(rig, mixed_pages);
  const Convolution kernel = rig.convolution(channels, fused ? 3 : 4, Sequences::count);
  rig.limit = 1e-4;
  rig.fused = rig.strided = fused;
  const auto make = [&] {
    CausalConv command{sequences.input(channels, 3), kernel,
                       fused ? Activation::Identity : Activation::Silu, rig.output(channels)};
    if (fused) command.input_gate = sequences.input(channels);
    if (fused) command.output_gate = sequences.input(channels);
    return Commands{command};
  };
  run_recurrent(rig, sequences, exact, make, {kernel.state});
}

void gated_delta(Rig& rig, int size, bool fused, bool exact) {
  Sequences sequences(rig, mixed_pages);
  GatedDelta command =
      rig.gated_delta(size == 128 ? 1 : 2, size == 128 ? 2 : 4, size, fused, Sequences::count);
  const int width = command.value_heads * size;
  rig.fused = rig.strided = fused;
  const auto make = [&] {
    command.qkv = sequences.input(2 * command.key_heads * size + width, 2);
    command.alpha = sequences.input(command.value_heads, 3);
    command.beta = sequences.input(command.value_heads, 3);
    if (fused) command.gate = sequences.input(width, 3);
    command.output = rig.output(width);
    return Commands{command};
  };
  std::vector<Buffer*> states{command.state};
  if (fused) states.push_back(command.convolution->state);
  run_recurrent(rig, sequences, exact, make, states);
}

}  // namespace

std::vector<DeviceTest> segment_tests() {
  using enum Format;
  using Case = AttentionCase;
  return {
      on_a_rig("segments_positions", positions),
      on_a_rig("segments_attention_fused", attention, Case{.fused = true}),
      on_a_rig("segments_attention_window_shared", attention,
               Case{.window = 70, .slides = true, .shared = true}),
      on_a_rig("segments_attention_short_last", attention_of_a_short_last_segment),
      on_a_rig("segments_attention_quantized", attention,
               Case{.heads = 3, .kv_heads = 1, .keys = Q8_0, .values = Q4_0, .window = 300}),
      on_a_rig("segments_attention_latent", attention,
               Case{.heads = 2, .kv_heads = 1, .head_size = 96, .latent = 64}),
      on_a_rig("segments_causal_conv", causal_conv, false, false),
      on_a_rig("segments_causal_conv_fused", causal_conv, true, false),
      on_a_rig("segments_gated_delta", gated_delta, 32, false, false),
      on_a_rig("segments_gated_delta_fused", gated_delta, 128, true, false),
      on_a_rig("exact_attention_deep", deep_attention_is_exact, Case{.heads = 8, .fused = true}),
      on_a_rig("exact_attention_deep_window", deep_attention_is_exact,
               Case{.window = 8300, .slides = true}),
      on_a_rig("exact_causal_conv_fused", causal_conv, true, true),
      on_a_rig("exact_gated_delta", gated_delta, 32, false, true),
      on_a_rig("exact_gated_delta_fused", gated_delta, 128, true, true),
  };
}

}  // namespace gannet::test
