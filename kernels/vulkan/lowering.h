// Turns commands into launches.
#pragma once

#include "kernels/gpu/weight_layout.h"
#include "kernels/vulkan/launch.h"

namespace gannet::vulkan {

struct PackedWeight : Weight {
  PackedWeight(const HostMatrix& matrix, Memory& memory);

  gpu::WeightLayout layout;
  Region region;
};

// Memory that launches borrow for the length of one command. All of a device's plans share it.
struct Workspace {
  static constexpr int counter_count = 4096;

  Memory& memory;
  Region counters;  // Zero between launches.
  std::weak_ptr<Region> scratch;
};

class Lowering {
 public:
  static Program lower(std::span<const Command> commands, const Adapter& adapter,
                       Workspace& workspace);

 private:
  struct ProductGroup;

  Lowering(const Adapter& adapter, Workspace& workspace)
      : adapter_(adapter), hardware_(adapter.hardware), workspace_(workspace) {}

  // lowering.cpp
  void add(const GetRows& command);
  void add(const RmsNorm& command);
  void add(const Add& command);
  void add(const AddBias& command);
  void add(const Gate& command);
  void add_norm(Address input, int stride, const Norm& norm, const View& gate, const View& output);
  void add_elementwise(uint mode, Activation activation, const View& left, const View& right,
                       const View& output);
  Launch& launch(std::string shader, Constants constants, const Arguments& arguments,
                 std::array<int, 3> grid);
  Address scratch(size_t bytes);  // Good until the next call.
  std::string matrix_variant(const std::string& shader) const;
  int simple_threads() const;  // For kernels whose threads or subgroups work alone.

  // lower_products.cpp
  void add(const Linear& command);
  void add(const GatedLinear& command);
  void add_products(const View& input, const std::optional<Norm>& norm,
                    std::vector<ProductGroup> groups);
  void add_gemv(const ProductGroup& group, const gpu::GemvGeometry& geometry);
  void add_gemm(const ProductGroup& group);

  // lower_mixers.cpp
  void add(const Rope& command);
  void add(const Attention& command);
  void add(const CausalConv& command);
  void add(const GatedDelta& d);
  void add_heads(uint mode, int heads, Constants constants, const AttentionArguments& arguments);
  void add_attend(const Attention& command, Constants constants, AttentionArguments arguments);
  void add_flash(const Attention& command, Constants constants, AttentionArguments arguments);
  void add_convolution(const CausalConv& c, Address output);

  const Adapter& adapter_;
  const gpu::Hardware& hardware_;
  Workspace& workspace_;
  Program program_;
};

// 0 for what is absent.
Address address_of(const Buffer* buffer);
Address address_of(const View& view);
Address address_of(const Weight* weight);
Address address_of(const std::optional<Norm>& norm);

Constants layout_constants(const Weight* weight);

}  // namespace gannet::vulkan
