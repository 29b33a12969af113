// Products in one format share a launch. Those in different formats run side by side.
#include <algorithm>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/lowering.h"

namespace gannet::gpu {

struct Lowering::ProductGroup {
  ProductGroup(const Weight* weight, int tokens)
      : shape{.format = weight->format, .columns = weight->columns, .tokens = tokens},
        constants(packed(weight).constants()) {
    arguments.tokens = tokens;
  }

  void add(const Linear::Product& product, const PackedWeight::Band& band) {
    const auto p = uint32_t(shape.rows.size());
    const size_t skipped = band.first_row * sizeof(float);
    shape.rows.push_back(band.rows);
    constants[Constant(ROWS_0 + p)] = band.rows;
    constants[Constant(OUTPUT_STRIDE_0 + p)] = product.output.stride;
    constants[BIASES] |= int(bool(product.bias)) << p;
    constants[SCALED] |= int(!product.weight->scales.empty());
    arguments.weights[p] = band.region->address();
    arguments.results[p] = address_of(product.output) + skipped;
    if (product.bias) arguments.biases[p] = address_of(product.bias.buffer) + skipped;
    if (!product.residual) return;
    constants[RESIDUAL_STRIDE] = product.residual.stride;
    arguments.residual = address_of(product.residual) + skipped;
  }

  // Makes the first product a gate.
  void add_up(const Weight* up, size_t band, Activation activation) {
    shape.gated = true;
    constants[GATED] = 1;
    constants[ACTIVATION] = int(activation);
    constants[SCALED] |= int(!up->scales.empty());
    arguments.weights[1] = packed(up).bands.at(band).region->address();
  }

  // Only a group's first product may have a residual.
  bool takes(const Linear::Product& product) const {
    return product.weight->format == shape.format && !product.residual &&
           shape.rows.size() < std::size(arguments.weights);
  }

  // Picks the kernel, and with it the form of the input.
  void choose(const Hardware& hardware, bool is_exact) {
    gemv = gemv_geometry(hardware, shape, is_exact);
    if (gemv) {
      if (gemv->prepares_input) return;
      mode = info(shape.format).quantized() ? MODE_BYTES : MODE_FLOATS;
      return;
    }
    gemm = gemm_geometry(hardware, shape);
    using enum GemmGeometry::Inner;
    mode = gemm.inner == Warpgroups ? MODE_PANELS : gemm.inner == Bytes ? MODE_BYTES : MODE_HALVES;
  }

  size_t split_bytes() const {
    if (gemv || gemm.splits == 1) return 0;
    return sizeof(float) * gemm.splits * shape.tokens * shape.row_tiles(gemm.tile_rows) *
           gemm.tile_rows;
  }

  // That sort.kernel writes.
  int sorted_tiles() const {
    return shape.matrices + shape.tokens * shape.slots / gemm.tile_tokens;
  }

  ProductShape shape;
  Constants constants;
  ProductArguments arguments{};
  std::optional<GemvGeometry> gemv;
  GemmGeometry gemm;         // If there is no gemv.
  std::optional<uint> mode;  // Of the prepare_input kernel, if it needs that.
};

void Lowering::add(const Linear& command) {
  std::vector<ProductGroup> groups;
  for (const Linear::Product& product : command.products) {
    for (const PackedWeight::Band& band : packed(product.weight).bands) {
      auto group = std::ranges::find_if(groups, [&](auto& each) { return each.takes(product); });
      if (group == groups.end()) group = groups.emplace(group, product.weight, command.input.rows);
      group->add(product, band);
    }
  }
  add_products(command.input, command.norm, std::move(groups));
}

void Lowering::add(const GatedLinear& command) {
  std::vector<ProductGroup> groups;
  for (const PackedWeight::Band& band : packed(command.gate).bands) {
    ProductGroup& group = groups.emplace_back(command.gate, command.input.rows);
    group.add({.weight = command.gate, .output = command.output}, band);
    group.add_up(command.up, groups.size() - 1, command.activation);
  }
  add_products(command.input, command.norm, std::move(groups));
}

void Lowering::add(const ExpertLinear& c) {
  const Weight* first = c.gate != nullptr ? c.gate : c.weight;
  std::vector<ProductGroup> groups;
  for (const PackedWeight::Band& band : packed(first).bands) {
    ProductGroup& group = groups.emplace_back(first, c.input.rows);
    group.add({.weight = first, .output = c.output}, band);
    if (c.gate != nullptr) group.add_up(c.weight, groups.size() - 1, c.activation);
    group.shape.slots = c.slots();
    group.shape.matrices = first->count;
    const Constants own = {{SLOTS, c.slots()},
                           {SLOT_INPUTS, !c.shares_input()},
                           {SLOT_STRIDE, first->rows},
                           {ROUTE_STRIDE, c.experts.stride},
                           {FIRST_MATRIX, band.first_matrix},
                           {BAND_MATRICES, band.matrices}};
    for (const auto& [name, value] : own) group.constants[name] = value;
  }
  add_products(c.input, {}, std::move(groups), c.experts);
}

void Lowering::add_products(const View& input, const std::optional<Norm>& norm,
                            std::vector<ProductGroup> groups, const View& experts) {
  // Scratch has the input in each form that is needed (none is larger than f32) with its scales,
  // then splits' sums or experts' sorted tiles.
  const ProductShape& shape = groups.front().shape;
  std::map<uint, size_t> prepared_at;
  const int inputs = input.rows * (input.width / shape.columns);
  size_t bytes = 0;
  for (ProductGroup& group : groups) {
    for (const ProductGroup& other : groups) {
      if (&other != &group)
        std::ranges::copy(other.shape.rows, std::back_inserter(group.shape.rows_beside));
    }
    group.choose(hardware_, program_.limits.is_exact);
    if (group.mode && prepared_at.try_emplace(*group.mode, bytes).second) {
      bytes += sizeof(float) * (size_t(input.rows) * input.width + round_up(inputs, 4));
    }
  }
  size_t sums_at = bytes;
  for (const ProductGroup& group : groups) bytes += group.split_bytes();
  const ProductGroup& lead = groups.front();
  const bool sorts = experts && !lead.gemv;
  if (sorts) {
    for (ProductGroup& group : groups) group.gemm = lead.gemm;  // They share the sorted tiles.
    bytes += sizeof(uint) * lead.sorted_tiles() * (TILE_HEAD_WORDS + lead.gemm.tile_tokens);
  }
  const Address base = scratch(bytes);

  const float epsilon = norm ? norm->epsilon : 0;
  const int threads =
      std::min({hardware_.max_threads, 512, round_up(shape.columns / 16, hardware_.width)});
  for (const auto& [mode, offset] : prepared_at) {
    launch(mode == MODE_PANELS ? "prepare_panels" : "prepare_input",
           {{THREADS, threads}, {MODE, mode}, {COLUMNS, shape.columns}, {HAS_NORM, bool(norm)}},
           PrepareArguments{address_of(input), address_of(norm), base + offset, uint(input.stride),
                            epsilon},
           {input.rows, input.width / shape.columns, 1});
  }
  if (sorts) {
    launch("sort",
           {{SLOTS, shape.slots},
            {ROUTE_STRIDE, experts.stride},
            {TILE_TOKENS, lead.gemm.tile_tokens}},
           SortArguments{address_of(experts), base + sums_at, uint(input.rows)},
           {shape.matrices, 1, 1})
        .waits = false;
  }

  const size_t first = program_.launches.size();
  for (ProductGroup& group : groups) {
    group.arguments.source = group.mode ? base + prepared_at[*group.mode] : address_of(input);
    group.arguments.extra = group.gemv ? address_of(norm) : base + sums_at;
    group.arguments.epsilon = epsilon;
    if (experts) group.arguments.weights[2] = group.gemv ? address_of(experts) : base + sums_at;
    if (group.gemv) group.constants.insert({{HAS_NORM, bool(norm)}, {INPUT_STRIDE, input.stride}});
    sums_at += group.split_bytes();
    if (group.gemv) {
      add_gemv(group, *group.gemv);
    } else {
      add_gemm(group);
    }
    program_.launches.back().waits = program_.launches.size() == first + 1;
  }

  for (const ProductGroup& group : groups) {
    if (group.split_bytes() == 0) continue;
    Constants constants = group.constants;
    constants.insert({{TILE_ROWS, group.gemm.tile_rows}, {SPLITS, group.gemm.splits}});
    const int pairs = group.shape.row_tiles(group.gemm.tile_rows) * group.gemm.tile_rows / 8;
    const bool is_first = program_.launches.size() == first + groups.size();
    launch("gemm_finish", constants, group.arguments,
           {divide_up(pairs, simple_threads()), input.rows, 1})
        .waits = is_first;
  }
}

void Lowering::add_gemv(const ProductGroup& group, const GemvGeometry& g) {
  Constants constants = group.constants;
  constants.insert({{THREADS, g.threads},
                    {TILE_ROWS, g.tile_rows},
                    {CHUNK_UNITS, g.order.chunk_units},
                    {LANES, g.order.lanes},
                    {PREPARES_INPUT, g.prepares_input},
                    {SHARED_VECTORS, std::max(g.shared_vectors, 1)}});
  const ProductShape& shape = group.shape;
  const std::string variant = hardware_.integer_dot ? ".integer_dot" : "";
  const int row_tiles = shape.row_tiles(g.tile_rows);
  if (g.tile_tokens > 0) {
    constants.insert({{TILE_TOKENS, g.tile_tokens},
                      {PART_ROWS, g.part_rows},
                      {PASS_ROUNDS, g.pass_rounds},
                      {RING_SLOTS, g.ring_slots},
                      {GROUPS_A_CORE, g.groups_a_core}});
    const bool has_ring = g.ring_slots > 0;
    const int token_tiles = divide_up(shape.tokens, g.tile_tokens);
    Launch& added = launch(has_ring ? "streamed_gemv.matrices" : "multi_gemv" + variant, constants,
                           group.arguments, {token_tiles, row_tiles, 1});
    added.may_join = has_ring;
    added.streams = has_ring && token_tiles == 1;
  } else {
    constants[TABLE_COPIES] = g.table_copies;
    launch("gemv" + variant, constants, group.arguments,
           {row_tiles, std::max(shape.slots, 1), shape.tokens});
  }
}

void Lowering::add_gemm(const ProductGroup& group) {
  const GemmGeometry& g = group.gemm;
  Constants constants = group.constants;
  constants.insert({{THREADS, g.threads},
                    {TILE_ROWS, g.tile_rows},
                    {TILE_TOKENS, g.tile_tokens},
                    {TILE_DEPTH, g.tile_depth},
                    {PART_ROWS, g.part_rows},
                    {PART_TOKENS, g.part_tokens},
                    {SPLITS, g.splits},
                    {SHARED_VECTORS, g.shared_vectors},
                    {RING_SLOTS, g.ring_slots},
                    {GROUPS_A_CORE, g.groups_a_core}});
  const ProductShape& shape = group.shape;
  Grid grid{divide_up(shape.tokens, g.tile_tokens), shape.row_tiles(g.tile_rows), g.splits};
  if (constants[ROUTE_STRIDE] != 0) {
    grid[0] = group.sorted_tiles();
  } else if (shape.slots > 0) {
    grid[2] = int(constants[BAND_MATRICES]);
  }
  const std::string kernel = group.mode == MODE_PANELS ? "warpgroup_gemm" : "gemm";
  launch(group.mode == MODE_BYTES ? kernel + ".integer_dot" : matrix_variant(kernel), constants,
         group.arguments, grid)
      .may_join = group.mode == MODE_PANELS;
}

}  // namespace gannet::gpu
