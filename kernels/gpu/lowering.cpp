#include "kernels/gpu/lowering.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/gpu/copy.h"
#include "kernels/gpu/step_words.h"
#include "kernels/operands.h"

namespace gannet::gpu {

static_assert(MOST_DRAFTS == most_drafts && PAGE_POSITIONS == KvCache::page_positions &&
              SHORTLIST_HANDS == Shortlist::hands && SHORTLIST_PICKS == Shortlist::picks);

Address address_of(const std::optional<Norm>& norm) {
  return norm ? address_of(norm->weight.buffer) : 0;
}

Program Lowering::lower(std::span<const Command> commands, const StepLimits& limits,
                        GpuDevice& device) {
  Lowering lowering(device);
  lowering.program_.limits = limits;
  for (const Command& command : commands) {
    lowering.make_room(lowering.share_of_submission(command));
    std::visit([&](const auto& each) { lowering.add(each); }, command);
    ++lowering.command_;
  }
  if (!lowering.program_.step) lowering.step(0);
  return std::move(lowering.program_);
}

Address Lowering::step(int rows) {
  if (!program_.step) {
    program_.rows = rows;
    const size_t words = step_word_count(rows, program_.limits);
    program_.step = device_.reserve(words * sizeof(int32_t), Device::Reader::Device);
  }
  assert(rows == program_.rows);
  return program_.step->address();
}

// A submission is about what slow cores do in 100 ms: no watchdog fires, and a cancelled run ends
// soon. This is a command's share of one, at the deepest position that the plan serves.
double Lowering::share_of_submission(const Command& command) const {
  const Cost work = cost(command, program_.limits.pages * KvCache::page_positions);
  const double core_flops = hardware_.has_matrices() ? 30e9 : 6e9, core_bytes = 0.6e9;
  return std::max(work.flops / core_flops, work.bytes / core_bytes) / hardware_.cores;
}

// Starts a submission if the next launches, which have this share of one, would overfill the last.
void Lowering::make_room(double share) {
  submission_share_ += share;
  std::vector<size_t>& starts = program_.submission_starts;
  if (!starts.empty() && submission_share_ <= 1) return;
  if (starts.empty() || starts.back() < program_.launches.size()) {
    starts.push_back(program_.launches.size());
  }
  submission_share_ = share;
}

Launch& Lowering::launch(std::string kernel, Constants constants, const Arguments& arguments,
                         Grid grid) {
  for (const int groups : grid) {
    if (groups <= most_groups_an_axis) continue;
    fail("the batch is too large for a GPU: {} needs {} workgroups", kernel, groups);
  }
  constants.try_emplace(THREADS, simple_threads());
  const int64_t threads = constants[THREADS];
  if (hardware_.tuning != Tuning{} &&
      (threads > hardware_.max_threads || threads % hardware_.subgroup != 0)) {
    fail("{} cannot have workgroups of {} on this GPU", kernel, threads);
  }
  if (const MatrixShape& matrix = hardware_.matrix; kernel.ends_with(".matrices")) {
    constants.insert({{MATRIX_M, matrix.m}, {MATRIX_N, matrix.n}, {MATRIX_K, matrix.k}});
  }
  program_.launches.push_back(
      {{std::move(kernel), std::move(constants)}, arguments, grid, true, command_});
  return program_.launches.back();
}

Address Lowering::scratch(size_t bytes) {
  if (bytes == 0) return 0;
  const std::shared_ptr<Region> region = device_.scratch(bytes);
  if (program_.scratch.empty() || program_.scratch.back() != region) {
    program_.scratch.push_back(region);
  }
  return region->address();
}

Address Lowering::counters(size_t count) {
  if (counters_ == nullptr || counters_->bytes() < count * sizeof(uint)) {
    program_.scratch.push_back(device_.allocate(count * sizeof(uint), Device::Reader::Device));
    counters_ = program_.scratch.back().get();
  }
  return address_of(counters_);
}

std::string Lowering::matrix_variant(const std::string& kernel) const {
  return kernel + (hardware_.has_matrices() ? ".matrices" : hardware_.mixed_dot ? ".dot2" : "");
}

int Lowering::simple_threads() const { return std::max(least_threads, hardware_.subgroup); }

void Lowering::add(const GetRows& command) {
  const PackedWeight& table = packed(command.table);
  const View& output = command.output;
  for (const PackedWeight::Band& band : table.bands) {
    launch("get_rows", table.constants(),
           GetRowsArguments{step(output.rows), band.region->address(), address_of(output),
                            uint(output.stride), uint(band.first_row), uint(band.rows),
                            uint(output.rows)},
           flat_grid(size_t(table.layout.units) * output.rows, simple_threads()));
  }
}

void Lowering::add(const RmsNorm& command) { add_norm(command, address_of(command.input), {}); }

void Lowering::add_norm(const RmsNorm& c, Address input, const View& gate) {
  const int size = c.norm.weight.size(), runs = c.output.width / size;
  // A subgroup would take a long run in too many steps, each of which waits for memory.
  const bool is_long = size > 512;
  const int threads =
      is_long ? std::min(hardware_.max_threads, 32 * hardware_.subgroup) : simple_threads();
  const int lanes = is_long ? threads : hardware_.subgroup;
  launch("norm",
         {{THREADS, threads},
          {LANES, lanes},
          {COLUMNS, size},
          {HAS_GATE, bool(gate)},
          {RESIDUAL_STRIDE, c.residual.stride}},
         NormArguments{input, address_of(c.norm), address_of(gate), address_of(c.residual),
                       address_of(c.output), uint(c.input.stride), uint(gate.stride),
                       uint(c.output.stride), uint(runs), c.norm.epsilon, c.factor},
         {divide_up(runs, threads / lanes), c.output.rows, 1});
}

void Lowering::add(const Scale& c) {
  add_elementwise(c.saturates ? MODE_SATURATE : MODE_SCALE, c.input, c.input, c.output,
                  {.factor = c.factor});
}

void Lowering::add(const Concat& command) {
  const auto parts_of = [&](const View& view) {
    const uint size = view.width / command.parts;
    return StridedArray{address_of(view),
                        TYPE_F32,
                        {size, uint(command.parts), uint(view.rows), 1},
                        {1, size, uint(view.stride), 0}};
  };
  program_.launches.push_back(
      concat_launch(parts_of(command.left), parts_of(command.right), 0, parts_of(command.output)));
  program_.launches.back().command = command_;
}

void Lowering::add(const Route& c) {
  const Routing& routing = c.routing;
  launch("route",
         {{MODE, int(routing.score)},
          {COLUMNS, c.logits.width},
          {SLOTS, c.experts.width},
          {BIASES, bool(routing.bias)},
          {EXPERT_GROUPS, routing.groups}},
         RouteArguments{address_of(c.logits), address_of(routing.bias.buffer),
                        address_of(c.experts), address_of(c.weights), uint(c.logits.stride),
                        uint(c.experts.stride), uint(c.weights.stride), uint(routing.groups_used),
                        routing.factor, routing.normalize ? Route::least_sum : 0},
         {c.logits.rows, 1, 1});
}

void Lowering::add(const Mix& c) {
  launch(
      "mix",
      {{COLUMNS, c.output.width}, {SLOTS, c.weights.width}, {RESIDUAL_STRIDE, c.residual.stride}},
      MixArguments{address_of(c.input), address_of(c.weights), address_of(c.residual),
                   address_of(c.output), uint(c.input.stride), uint(c.weights.stride),
                   uint(c.output.stride)},
      {divide_up(c.output.width, simple_threads()), c.output.rows, 1});
}

void Lowering::add(const Temperature& c) {
  launch(
      "temperature", {{COLUMNS, c.output.width}},
      TemperatureArguments{step(c.output.rows), address_of(c.input), address_of(c.output),
                           uint(c.input.stride), uint(c.output.stride), uint(c.period), c.growth},
      {divide_up(c.output.width, simple_threads()), c.output.rows, 1});
}

void Lowering::add(const Hadamard& c) {
  const int threads =
      std::max(simple_threads(), std::min({c.block_size / 2, hardware_.max_threads, 256}));
  launch("hadamard",
         {{THREADS, threads},
          {COLUMNS, c.block_size},
          {MODE, c.inverse ? MODE_INVERSE : MODE_FORWARD}},
         HadamardArguments{address_of(c.input), address_of(c.signs.buffer), address_of(c.output),
                           uint(c.input.stride), uint(c.output.stride), uint(c.signs.size()),
                           1 / std::sqrt(float(c.block_size))},
         {c.output.width / c.block_size, c.output.rows, 1});
}

void Lowering::add(const Add& command) {
  add_elementwise(MODE_ADD, command.left, command.right, command.output, {});
}

void Lowering::add(const AddBias& command) {
  const View every_row{.buffer = command.bias.buffer, .stride = 0};
  add_elementwise(command.experts ? MODE_EXPERT_BIAS : MODE_ADD, command.input, every_row,
                  command.output,
                  {.experts = address_of(command.experts),
                   .experts_stride = uint(command.experts.stride),
                   .run = uint(command.part_width())});
}

void Lowering::add(const Gate& command) {
  add_elementwise(command.limit == 0 ? MODE_GATE : MODE_LIMITED_GATE, command.gate, command.input,
                  command.output, {.run = uint(command.run()), .factor = command.limit},
                  command.activation);
}

void Lowering::add(const Shortlist& c) {
  const int threads = simple_threads();
  launch("shortlist", {},
         ShortlistArguments{address_of(c.input), address_of(c.output), uint(c.input.stride),
                            uint(c.output.stride), uint(c.input.width)},
         {Shortlist::hands / (threads / hardware_.subgroup), c.output.rows, 1});
}

// `arguments` has what is not in the views.
void Lowering::add_elementwise(uint mode, const View& left, const View& right, const View& output,
                               ElementwiseArguments arguments, Activation activation) {
  arguments.left = address_of(left);
  arguments.right = address_of(right);
  arguments.result = address_of(output);
  arguments.left_stride = left.stride;
  arguments.right_stride = right.stride;
  arguments.result_stride = output.stride;
  arguments.width = output.width;
  // With one value a thread, a prompt would have more workgroups than a GPU can start in time.
  constexpr int each = 4;
  launch("elementwise", {{MODE, mode}, {ACTIVATION, int(activation)}, {PART_PIECES, each}},
         arguments, {divide_up(output.width, each * simple_threads()), output.rows, 1});
}

}  // namespace gannet::gpu
