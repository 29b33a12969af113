#include "kernels/gpu/lowering.h"

#include "kernels/arithmetic.h"
#include "kernels/error.h"
#include "kernels/operands.h"

namespace gannet::gpu {

Address address_of(const std::optional<Norm>& norm) {
  return norm ? address_of(norm->weight.buffer) : 0;
}

Program Lowering::lower(std::span<const Command> commands, GpuDevice& device) {
  Lowering lowering(device);
  Program& program = lowering.program_;
  for (const Command& command : commands) {
    if (const auto* lookup = std::get_if<GetRows>(&command)) program.tokens = lookup->output.rows;
  }
  program.step = device.reserve((1 + program.tokens) * sizeof(Token), Device::Reader::Device);
  for (const Command& command : commands) {
    lowering.weigh(command);
    std::visit([&](const auto& each) { lowering.add(each); }, command);
    ++lowering.command_;
  }
  return std::move(program);
}

// A submission is whole commands, and about what slow cores do in 100 ms: no watchdog fires, and a
// cancelled run ends soon.
void Lowering::weigh(const Command& command) {
  const double most_flops = hardware_.cores * (hardware_.has_matrices() ? 30e9 : 6e9);
  const auto* attention = std::get_if<Attention>(&command);
  const double flops = cost(command, attention != nullptr ? attention->cache.capacity : 0).flops;
  submission_flops_ += flops;
  if (command_ > 0 && submission_flops_ <= most_flops) return;
  program_.submission_starts.push_back(program_.launches.size());
  submission_flops_ = flops;
}

Launch& Lowering::launch(std::string kernel, Constants constants, const Arguments& arguments,
                         Grid grid) {
  for (const int groups : grid) {
    if (groups <= most_groups_an_axis) continue;
    fail("the batch is too large for a GPU: {} needs {} workgroups", kernel, groups);
  }
  constants.try_emplace(THREADS, simple_threads());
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
           GetRowsArguments{program_.step->address(), band.region->address(), address_of(output),
                            uint(output.stride), uint(band.first_row), uint(band.rows),
                            uint(output.rows)},
           flat_grid(size_t(table.layout.units) * output.rows, simple_threads()));
  }
}

void Lowering::add(const RmsNorm& command) {
  const View& input = command.input;
  add_norm(address_of(input), input.stride, command.norm, {}, command.output);
}

void Lowering::add_norm(Address input, int stride, const Norm& norm, const View& gate,
                        const View& output) {
  const int runs = output.width / norm.weight.size();
  launch("norm", {{COLUMNS, norm.weight.size()}, {HAS_GATE, bool(gate)}},
         NormArguments{input, address_of(norm), address_of(gate), address_of(output), uint(stride),
                       uint(gate.stride), uint(output.stride), uint(runs), norm.epsilon},
         {divide_up(runs, simple_threads() / hardware_.subgroup), output.rows, 1});
}

void Lowering::add(const Add& command) {
  add_elementwise(MODE_ADD, Activation::Identity, command.left, command.right, command.output);
}

void Lowering::add(const AddBias& command) {
  const View every_row{.buffer = command.bias.buffer, .stride = 0};
  add_elementwise(MODE_ADD, Activation::Identity, command.input, every_row, command.output);
}

void Lowering::add(const Gate& command) {
  add_elementwise(MODE_GATE, command.activation, command.gate, command.input, command.output);
}

void Lowering::add_elementwise(uint mode, Activation activation, const View& left,
                               const View& right, const View& output) {
  launch("elementwise", {{MODE, mode}, {ACTIVATION, int(activation)}},
         ElementwiseArguments{address_of(left), address_of(right), address_of(output),
                              uint(left.stride), uint(right.stride), uint(output.stride),
                              uint(output.width)},
         {divide_up(output.width, simple_threads()), output.rows, 1});
}

}  // namespace gannet::gpu
