#include "kernels/vulkan/lowering.h"

#include <bit>

#include "kernels/arithmetic.h"
#include "kernels/error.h"
#include "kernels/operands.h"

namespace gannet::vulkan {

PackedWeight::PackedWeight(const HostMatrix& matrix, Memory& memory)
    : Weight(matrix),
      layout(format, columns),
      region(memory, divide_up(rows, gpu::layout_tile_rows) * layout.tile_bytes, Place::Device) {}

Address address_of(const Buffer* buffer) {
  return buffer == nullptr ? 0 : static_cast<const Region*>(buffer)->address();
}

Address address_of(const View& view) {
  return address_of(view.buffer) + view.offset * sizeof(float);
}

Address address_of(const Weight* weight) {
  return static_cast<const PackedWeight*>(weight)->region.address();
}

Address address_of(const std::optional<Norm>& norm) {
  return norm ? address_of(norm->weight.buffer) : 0;
}

Constants layout_constants(const Weight* weight) {
  const gpu::WeightLayout& layout = static_cast<const PackedWeight*>(weight)->layout;
  return {{FORMAT, int(weight->format)},   {COLUMNS, weight->columns},
          {HIGH_BYTES, layout.high_bytes}, {HIGH_AT, layout.high_at},
          {SCALES_AT, layout.scales_at},   {EXTRA_AT, layout.extra_at},
          {TILE_BYTES, layout.tile_bytes}};
}

Program Lowering::lower(std::span<const Command> commands, const Adapter& adapter,
                        Workspace& workspace) {
  Lowering lowering(adapter, workspace);
  Program& program = lowering.program_;
  for (const Command& command : commands) {
    if (const auto* lookup = std::get_if<GetRows>(&command)) program.tokens = lookup->output.rows;
  }
  program.step = std::make_shared<Region>(workspace.memory, (1 + program.tokens) * sizeof(Token),
                                          Place::Device);
  for (const Command& command : commands) {
    const auto* attention = std::get_if<Attention>(&command);
    program.flops.push_back(
        cost(command, attention != nullptr ? attention->cache.capacity : 0).flops);
    std::visit([&](const auto& each) { lowering.add(each); }, command);
  }
  return std::move(program);
}

Launch& Lowering::launch(std::string shader, Constants constants, const Arguments& arguments,
                         std::array<int, 3> grid) {
  for (int axis = 0; axis < 3; ++axis) {
    const uint32_t most = adapter_.report.properties.limits.maxComputeWorkGroupCount[axis];
    if (uint32_t(grid[axis]) <= most) continue;
    fail("the batch is too large for this GPU: {} needs {} workgroups", shader, grid[axis]);
  }
  constants.try_emplace(THREADS, simple_threads());
  constants[SUBGROUP] = hardware_.subgroup;
  if (const gpu::MatrixShape& matrix = hardware_.matrix; shader.ends_with(".coopmat")) {
    constants.insert({{MATRIX_M, matrix.m}, {MATRIX_N, matrix.n}, {MATRIX_K, matrix.k}});
  }
  return program_.launches.emplace_back(Kernel{std::move(shader), std::move(constants)}, arguments,
                                        grid, true, program_.flops.size() - 1);
}

Address Lowering::scratch(size_t bytes) {
  if (bytes == 0) return 0;
  std::shared_ptr<Region> region = workspace_.scratch.lock();
  if (!region || region->bytes() < bytes) {
    region = std::make_shared<Region>(workspace_.memory, std::bit_ceil(bytes), Place::Device);
    workspace_.scratch = region;
  }
  if (program_.scratch.empty() || program_.scratch.back() != region) {
    program_.scratch.push_back(region);
  }
  return region->address();
}

std::string Lowering::matrix_variant(const std::string& shader) const {
  return shader + (hardware_.has_matrices() ? ".coopmat" : adapter_.mixed_dot ? ".dot2" : "");
}

int Lowering::simple_threads() const { return std::max(128, hardware_.subgroup); }

void Lowering::add(const GetRows& command) {
  const int units = static_cast<const PackedWeight*>(command.table)->layout.units;
  launch("get_rows", layout_constants(command.table),
         GetRowsArguments{program_.step->address(), address_of(command.table),
                          address_of(command.output), uint(command.output.stride)},
         {divide_up(units, simple_threads()), command.output.rows, 1});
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

}  // namespace gannet::vulkan
