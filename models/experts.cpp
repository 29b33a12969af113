#include "models/experts.h"

namespace gannet {
namespace {

// They are two tensors, or one in which each expert has its gate's rows and then its up's.
std::pair<StoredMatrix, StoredMatrix> gate_and_up(Decoder& model, Layer layer) {
  Loader& file = model.file;
  const auto stack = [&](std::string_view name, int64_t rows) {
    return file.scaled_matrix(layer / name, model.width, rows, file.experts());
  };
  if (!file.has(layer / "ffn_gate_up_exps.weight")) {
    StoredMatrix gate = stack("ffn_gate_exps", Loader::any);
    return {gate, stack("ffn_up_exps", gate.matrix.rows)};
  }
  const int rows = stack("ffn_gate_up_exps", Loader::any).matrix.rows / 2;
  const StoredMatrix both = stack("ffn_gate_up_exps", int64_t{2} * rows);
  const auto half = [&](int first, std::string_view name) {
    StoredMatrix part = both.rows(first, rows);
    part.names.push_back({layer / name, rows, 0});
    return part;
  };
  return {half(0, "ffn_gate_exps.weight"), half(rows, "ffn_up_exps.weight")};
}

Routing keyed_routing(Loader& file, const ExpertStyle& style) {
  const int function = file.count("expert_gating_func", 0, 0);
  if (function > 2) {
    fail("expert_gating_func is {}, and gannet runs softmax (1) and sigmoid (2)", function);
  }
  using enum Routing::Score;
  const float factor = file.real("expert_weights_scale", 0);
  const int ollamas_norm = file.count("norm_top_k_prob", int(style.normalize), 0);
  return {.score = function == 0   ? style.score
                   : function == 1 ? Softmax
                                   : Sigmoid,
          .normalize = file.count("expert_weights_norm", ollamas_norm, 0) != 0,
          .factor = factor == 0 ? 1 : factor,
          .groups = std::max(file.count("expert_group_count", 1, 0), 1),
          .groups_used = std::max(file.count("expert_group_used_count", 1, 0), 1)};
}

}  // namespace

bool has_experts(Decoder& model, Layer layer) {
  return model.file.has(layer / "ffn_gate_inp.weight");
}

Value experts(Decoder& model, Value input, Layer layer, const ExpertStyle& style) {
  Loader& file = model.file;
  Graph& graph = model.graph;
  if (file.has(layer / "ffn_gate.0.weight")) {
    fail("each expert has tensors of its own, so the file is too old: convert the model again");
  }
  const int count = file.count("expert_count");
  const int used = file.count_in_layer("expert_used_count", layer.index);
  // Gemma's router has an input of its own, and its `.scale` is no factor of this product.
  const std::string router = layer / "ffn_gate_inp";
  const Value logits =
      style.router_input
          ? model.product(style.router_input,
                          file.add(file.matrix(router + ".weight", model.width, count)))
          : model.linear(input, router, count);
  Routing routing = keyed_routing(file, style);
  if (const std::string bias = layer / "exp_probs_b.bias"; file.has(bias)) {
    routing.bias = file.vector(bias, {count});
  }
  const Graph::Choice choice = graph.route(logits, used, routing);
  const auto product = [&](Value x, const StoredMatrix& stack, std::string_view bias) {
    x = model.expert_product(x, file.add_experts(stack, used), choice.experts);
    if (!file.has(layer / bias)) return x;
    return graph.add_experts_biases(x, file.vector(layer / bias, {stack.matrix.rows, count}),
                                    choice.experts);
  };

  const auto [gate, up] = gate_and_up(model, layer);
  const Value gates = product(input, gate, "ffn_gate_exps.bias");
  const Value hidden =
      graph.gate(gates, style.activation, product(input, up, "ffn_up_exps.bias"), style.limit);
  StoredMatrix down =
      file.scaled_matrix(layer / "ffn_down_exps", gate.matrix.rows, model.width, count);
  if (const std::string ollamas = layer / "ffn_gate_inp.per_expert_scale"; file.has(ollamas)) {
    down.matrix.scales = file.values(ollamas, {count});
  }
  return graph.mix(product(hidden, down, "ffn_down_exps.bias"), choice.weights);
}

}  // namespace gannet
