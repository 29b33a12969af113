// Turns commands into launches.
#pragma once

#include "kernels/gpu/geometry.h"
#include "kernels/gpu/gpu_device.h"
#include "kernels/gpu/packed_weight.h"

namespace gannet::gpu {

class Lowering {
 public:
  static Program lower(std::span<const Command> commands, const StepLimits& limits,
                       GpuDevice& device);

 private:
  struct ProductGroup;

  explicit Lowering(GpuDevice& device) : device_(device), hardware_(device.hardware()) {}

  // lowering.cpp
  void add(const GetRows& command);
  void add(const RmsNorm& command);
  void add(const Scale& command);
  void add(const Concat& command);
  void add(const Route& command);
  void add(const Mix& command);
  void add(const Temperature& command);
  void add(const Hadamard& command);
  void add(const Add& command);
  void add(const AddBias& command);
  void add(const Gate& command);
  void add(const Shortlist& command);
  void add_norm(const RmsNorm& command, Address input, const View& gate);
  void add_elementwise(uint mode, const View& left, const View& right, const View& output,
                       ElementwiseArguments arguments,
                       Activation activation = Activation::Identity);
  double share_of_submission(const Command& command) const;
  void make_room(double share);
  Launch& launch(std::string kernel, Constants constants, const Arguments& arguments, Grid grid);
  Address step(int rows);          // What source/step.inc reads.
  Address scratch(size_t bytes);   // Good until the next call.
  Address counters(size_t count);  // They are zero between launches.
  std::string matrix_variant(const std::string& kernel) const;
  int simple_threads() const;  // For kernels whose threads or subgroups work alone.

  // lower_products.cpp
  void add(const Linear& command);
  void add(const GatedLinear& command);
  void add(const ExpertLinear& command);
  void add_products(const View& input, const std::optional<Norm>& norm,
                    std::vector<ProductGroup> groups, const View& experts = {});
  void add_gemv(const ProductGroup& group, const GemvGeometry& g);
  void add_gemm(const ProductGroup& group);

  // lower_mixers.cpp
  void add(const Rope& command);
  void add(const Attention& command);
  void add(const CausalConv& command);
  void add(const GatedDelta& d);
  void add_heads(uint mode, int heads, Constants constants, const AttentionArguments& arguments);
  void add_attend(const Attention& command, Constants constants, AttentionArguments arguments);
  void add_flash(const Attention& command, Constants constants, AttentionArguments arguments,
                 int splits);
  void add_convolution(const CausalConv& c, Address output);

  GpuDevice& device_;
  const Hardware& hardware_;
  Program program_;
  size_t command_ = 0;
  double submission_share_ = 0;
  const Buffer* counters_ = nullptr;
};

Address address_of(const std::optional<Norm>& norm);

}  // namespace gannet::gpu
