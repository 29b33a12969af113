// The commands that look back in time.
#include <numbers>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/lowering.h"

namespace gannet::gpu {
namespace {

int new_kinds(const Attention& a) { return int(bool(a.key)) + int(bool(a.value)); }

Constants head_constants(const Attention& a) {
  const bool is_half_split = a.rotation && a.rotation->pairs == Rotation::Pairs::HalfSplit;
  return {{HEAD_SIZE, a.head_size},
          {HEADS, a.heads()},
          {KEY_HEADS, a.kv_heads()},
          {KEY_FORMAT, int(a.cache.key_format)},
          {VALUE_FORMAT, int(a.cache.value_format)},
          {WINDOW, a.window},
          {LATENT_SIZE, a.latent_size},
          {NEW_KINDS, new_kinds(a)},
          {SLIDES, a.cache.slides},
          {HAS_NORM, bool(a.query_norm)},
          {HAS_KEY_NORM, bool(a.key_norm)},
          {HAS_GATE, bool(a.gate)},
          {HAS_SINKS, bool(a.sinks)},
          {ROTATED_PAIRS, a.rotation ? a.rotation->frequencies.size() : 0},
          {HALF_SPLIT, is_half_split},
          {QUERY_STRIDE, a.query.stride},
          {KEY_STRIDE, a.key.stride},
          {VALUE_STRIDE, a.value.stride},
          {GATE_STRIDE, a.gate.stride},
          {OUTPUT_STRIDE_0, a.output.stride}};
}

// The records that cache.inc lays out.
size_t record_bytes(const Attention& a, int splits) {
  return sizeof(float) * a.query.rows * a.heads() * splits * (a.head_size + 4);
}

AttentionArguments head_arguments(const Attention& a, Address step, float query_scale) {
  return {.step = step,
          .query = address_of(a.query),
          .key = address_of(a.key),
          .value = address_of(a.value),
          .keys = address_of(a.cache.keys),
          .values = address_of(a.cache.values),
          .query_norm = address_of(a.query_norm),
          .key_norm = address_of(a.key_norm),
          .frequencies = a.rotation ? address_of(a.rotation->frequencies.buffer) : 0,
          .gate = a.sinks ? address_of(a.sinks.buffer) : address_of(a.gate),
          .result = address_of(a.output),
          .scale = query_scale,
          .query_epsilon = a.query_norm ? a.query_norm->epsilon : 0,
          .key_epsilon = a.key_norm ? a.key_norm->epsilon : 0,
          .magnitude = a.rotation ? a.rotation->magnitude : 1,
          .tokens = uint(a.query.rows)};
}

}  // namespace

void Lowering::add_heads(uint mode, int heads, Constants constants,
                         const AttentionArguments& arguments) {
  const int subgroups = hardware_.subgroup > 1 || constants[HEAD_SIZE] > 256 ? 4 : 8;
  constants[MODE] = mode;
  constants[THREADS] = std::min(hardware_.max_threads, subgroups * hardware_.subgroup);
  const int each = int(constants[THREADS]) / hardware_.subgroup;
  launch("heads", constants, arguments, {divide_up(heads, each), int(arguments.tokens), 1});
}

void Lowering::add(const Rope& command) {
  const Attention queries_alone{.query = command.input,
                                .key = command.input,
                                .head_size = command.head_size,
                                .output = command.output,
                                .rotation = command.rotation};
  add_heads(MODE_ROTATE, queries_alone.heads(), head_constants(queries_alone),
            head_arguments(queries_alone, step(command.input.rows), 1));
}

void Lowering::add(const Attention& command) {
  const AttentionArguments arguments = head_arguments(command, step(command.query.rows),
                                                      command.scale * std::numbers::log2e_v<float>);
  if (const int splits = flash_splits(hardware_, command, program_.limits); splits > 0) {
    add_flash(command, head_constants(command), arguments, splits);
  } else {
    add_attend(command, head_constants(command), arguments);
  }
}

void Lowering::add_attend(const Attention& command, Constants constants,
                          AttentionArguments arguments) {
  const int tokens = command.query.rows;
  const AttendGeometry g = attend_geometry(hardware_, command, program_.limits);
  if (g.new_tokens == 0 && command.key) {
    add_heads(MODE_APPEND, new_kinds(command) * command.kv_heads(), constants, arguments);
  }

  const int head_sets = command.heads() / g.tile_heads;
  arguments.splits = g.splits;
  if (hardware_.workgroups_share_writes) arguments.counters = counters(size_t(head_sets) * tokens);
  arguments.scratch = scratch(record_bytes(command, g.splits));
  constants.insert({{THREADS, g.threads},
                    {LANES, g.lanes},
                    {TILE_HEADS, g.tile_heads},
                    {TILE_POSITIONS, g.tile_positions},
                    {TILE_TOKENS, g.new_tokens},
                    {APPENDS, g.new_tokens > 0}});
  if (hardware_.has_bulk_copies) constants[GROUPS_A_CORE] = 2;
  launch("attend", constants, arguments, {g.splits, head_sets, tokens});
  if (g.splits > 1 && !hardware_.workgroups_share_writes) {
    launch("attend_finish", constants, arguments, {1, head_sets, tokens});
  }
}

void Lowering::add_flash(const Attention& command, Constants constants,
                         AttentionArguments arguments, int splits) {
  const FlashGeometry g = flash_geometry(hardware_, command, splits > 1);
  const int queries = command.query.rows * command.heads();
  // The last tile reads past the last query.
  const size_t query_bytes = size_t(queries + g.tile_rows) * round_up(command.head_size, 16) * 2;
  arguments.scratch = scratch((splits > 1 ? record_bytes(command, splits) : 0) + query_bytes);
  arguments.splits = splits;
  constants[HAS_SPLITS] = int(splits > 1);
  add_heads(MODE_FLASH, command.heads() + new_kinds(command) * command.kv_heads(), constants,
            arguments);

  constants.insert({{THREADS, g.threads},
                    {LANES, g.lanes},
                    {TILE_ROWS, g.tile_rows},
                    {PART_ROWS, g.part_rows},
                    {TILE_POSITIONS, g.tile_positions},
                    {PART_PIECES, g.part_pieces},
                    {HEAD_SLICES, g.head_slices},
                    {SHARED_VECTORS, g.shared_vectors},
                    {RING_SLOTS, g.ring_slots}});
  const StepLimits& limits = program_.limits;
  const int group = command.heads() / command.kv_heads();
  const int tiles = divide_up(limits.segment_rows * group, g.tile_rows);
  // Its work grows with the depth, and may be more than one submission should hold.
  const double share = splits > 1 ? 0 : share_of_submission(command);
  const int each = share <= 1 ? tiles : std::max(1, int(tiles / share));
  for (int first = 0; first < tiles; first += each) {
    if (first > 0) make_room(1);
    if (splits == 1) arguments.splits = first;
    launch(matrix_variant(g.ring_slots > 0 ? "warpgroup_flash" : "flash"), constants, arguments,
           {command.kv_heads() * splits, std::min(each, tiles - first),
            divide_up(command.value_size() / 8, g.part_pieces) * limits.segments});
  }
  if (splits == 1) return;
  constants[TILE_HEADS] = 1;
  constants[THREADS] =
      std::min(simple_threads(), round_up(command.head_size / 4, hardware_.subgroup));
  launch("attend_finish", constants, arguments, {1, command.heads(), command.query.rows});
}

void Lowering::add(const CausalConv& command) {
  add_convolution(command, address_of(command.output));
}

void Lowering::add_convolution(const CausalConv& c, Address output) {
  const int tile_tokens = std::max(8, c.convolution.length);
  launch("convolution",
         {{COLUMNS, c.input.width},
          {TAPS, c.convolution.length},
          {TILE_TOKENS, tile_tokens},
          {ACTIVATION, int(c.activation)},
          {HAS_INPUT_GATE, bool(c.input_gate)},
          {HAS_GATE, bool(c.output_gate)}},
         ConvolutionArguments{
             step(c.input.rows), address_of(c.input), address_of(c.input_gate),
             address_of(c.convolution.taps.buffer), address_of(c.convolution.state),
             address_of(c.output_gate), output, uint(c.input.stride), uint(c.input_gate.stride),
             uint(c.output_gate.stride), uint(c.output.stride), uint(c.input.rows)},
         {divide_up(c.input.width, simple_threads()),
          divide_up(program_.limits.segment_rows, tile_tokens), program_.limits.segments});
}

// Small segments take one launch. A batch's convolution and norm have no order to keep, so they get
// launches of their own, which fill the GPU better.
void Lowering::add(const GatedDelta& d) {
  const int tokens = d.qkv.rows;
  const DeltaGeometry g = delta_geometry(hardware_, d, program_.limits);
  const bool is_whole = g.tiles > 0;
  DeltaArguments arguments{
      .step = step(tokens),
      .qkv = address_of(d.qkv),
      .alpha = address_of(d.alpha),
      .beta = address_of(d.beta),
      .decay = address_of(d.decay.buffer),
      .alpha_bias = address_of(d.alpha_bias.buffer),
      .state = address_of(d.state),
      .taps = d.convolution ? address_of(d.convolution->taps.buffer) : 0,
      .convolution_state = d.convolution ? address_of(d.convolution->state) : 0,
      .norm = address_of(d.norm),
      .gate = address_of(d.gate),
      .result = address_of(d.output),
      .qkv_stride = uint(d.qkv.stride),
      .alpha_stride = uint(d.alpha.stride),
      .beta_stride = uint(d.beta.stride),
      .result_stride = uint(d.output.stride),
      .tokens = uint(tokens),
      .epsilon = d.epsilon,
      .norm_epsilon = d.norm ? d.norm->epsilon : 0};
  const size_t convolved_bytes = sizeof(float) * tokens * d.qkv.stride;
  const Address base =
      scratch(is_whole ? 0 : convolved_bytes + sizeof(float) * tokens * d.output.stride);
  if (!is_whole && d.convolution) {
    add_convolution({d.qkv, *d.convolution, Activation::Silu, d.qkv}, base);
    arguments.qkv = base;
  }
  if (!is_whole && d.norm) arguments.result = base + convolved_bytes;

  launch("delta",
         {{THREADS, g.lanes * g.teams()},
          {PART_ROWS, g.part_rows},
          {LANES, g.lanes},
          {TILE_ROWS, g.tile_rows},
          {TILE_TOKENS, g.tile_tokens},
          {TILES, g.tiles},
          {CLUSTER, is_whole && g.tile_rows < d.head_size ? d.head_size / g.tile_rows : 0},
          {SHARED_VECTORS, g.shared_vectors},
          {HEAD_SIZE, d.head_size},
          {HEADS, d.value_heads},
          {GATE_STRIDE, d.gate.stride},
          {KEY_HEADS, d.key_heads},
          {VALUES_A_KEY, d.values_a_key()},
          {COLUMNS, d.qkv.width},
          {TAPS, is_whole && d.convolution ? d.convolution->length : 0},
          {HAS_NORM, is_whole && d.norm},
          {HAS_GATE, is_whole && d.gate}},
         arguments, {d.head_size / g.tile_rows, d.value_heads, program_.limits.segments});
  if (!is_whole && d.norm) add_norm({d.output, *d.norm, d.output}, arguments.result, d.gate);
}

}  // namespace gannet::gpu
