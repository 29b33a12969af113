// Qwen3.5 and Qwen3-Next: gated delta-net layers, with gated attention in every fourth or so.
#include <numeric>

#include "models/architectures.h"
#include "models/experts.h"

namespace gannet {
namespace {

// The value heads come in rounds, each of which has one for every key head.
Value group_by_key_head(Graph& graph, Value heads, int key_heads, int head_size) {
  const int round = key_heads * head_size;
  Value grouped = Graph::slice(heads, 0, round);
  for (int first = round; first < heads.width; first += round) {
    grouped = graph.concat(grouped, Graph::slice(heads, first, round), key_heads);
  }
  return grouped;
}

// The keys have Mamba's names, and other meanings.
struct DeltaSizes {
  explicit DeltaSizes(Loader& file)
      : head(file.count("ssm.state_size")),
        key_heads(file.count("ssm.group_count")),
        value_heads(file.count("ssm.time_step_rank")) {}

  int64_t keys() const { return int64_t{key_heads} * head; }
  int64_t values() const { return value_heads * head; }

  int head;
  int key_heads;
  int64_t value_heads;
};

// The product with one tensor that has, for each key head in turn, so many rows of each part.
std::vector<Value> parts_by_key_head(Decoder& model, Value x, const std::string& name,
                                     int key_heads, std::initializer_list<int64_t> part_rows) {
  const int64_t period = std::accumulate(part_rows.begin(), part_rows.end(), int64_t{0});
  const Projection whole{model.file.scaled_matrix(name, model.width, period * key_heads)};
  std::vector<Value> parts;
  for (int64_t first = 0; const int64_t rows : part_rows) {
    parts.push_back(model.linear(x, whole.periodic_rows(int(first), int(rows), int(period))));
    first += rows;
  }
  return parts;
}

// The input of the convolution, and the output's gate.
std::pair<Value, Value> wide_projections(Decoder& model, Value x, Layer layer,
                                         const DeltaSizes& sizes) {
  if (model.file.has(layer / "ssm_in.weight")) {  // Qwen3-Next's early files.
    const int64_t values = sizes.values() / sizes.key_heads;
    const std::vector<Value> parts = parts_by_key_head(model, x, layer / "ssm_in", sizes.key_heads,
                                                       {sizes.head, sizes.head, values, values});
    return {model.graph.concat(model.graph.concat(parts[0], parts[1], 1), parts[2], 1), parts[3]};
  }
  const JoinedProjections wide{layer / "attn_qkv_gate",
                               model.width,
                               {{layer / "attn_qkv", 2 * sizes.keys() + sizes.values()},
                                {layer / "attn_gate", sizes.values()}}};
  return {model.linear(x, wide.load(model.file, 0)), model.linear(x, wide.load(model.file, 1))};
}

std::pair<Value, Value> alpha_and_beta(Decoder& model, Value x, Layer layer,
                                       const DeltaSizes& sizes) {
  if (model.file.has(layer / "ssm_ba.weight")) {  // Qwen3-Next's.
    const int64_t heads = sizes.value_heads / sizes.key_heads;
    const std::vector<Value> parts =
        parts_by_key_head(model, x, layer / "ssm_ba", sizes.key_heads, {heads, heads});
    return {parts[1], parts[0]};
  }
  const JoinedProjections rates{
      layer / "ssm_beta_alpha",
      model.width,
      {{layer / "ssm_beta", sizes.value_heads}, {layer / "ssm_alpha", sizes.value_heads}}};
  return {model.linear(x, rates.load(model.file, 1)), model.linear(x, rates.load(model.file, 0))};
}

Value delta_net(Decoder& model, Value x, Layer layer, bool groups_values) {
  Loader& file = model.file;
  const DeltaSizes sizes(file);
  const auto [head_size, key_heads, value_heads] = sizes;
  if (value_heads % key_heads != 0) {
    fail("{} value heads cannot be shared out among {} key heads", value_heads, key_heads);
  }
  auto [qkv, gate] = wide_projections(model, x, layer, sizes);
  const auto [alpha, beta] = alpha_and_beta(model, x, layer, sizes);

  const Vector taps =
      file.vector(layer / "ssm_conv1d.weight", {file.count("ssm.conv_kernel"), qkv.width});
  qkv = model.graph.causal_conv(qkv, taps, Activation::Silu);
  const std::string_view bias = file.has(layer / "ssm_dt") ? "ssm_dt" : "ssm_dt.bias";  // Ollama's.
  Value mixed = model.graph.gated_delta(qkv, alpha, beta,
                                        {.decay = file.vector(layer / "ssm_a", {value_heads}),
                                         .alpha_bias = file.vector(layer / bias, {value_heads}),
                                         .key_heads = key_heads,
                                         .head_size = head_size,
                                         .epsilon = model.epsilon,
                                         .groups_values = groups_values});
  mixed =
      model.graph.gate(gate, Activation::Silu, model.norm(mixed, layer / "ssm_norm", head_size));
  if (!groups_values && model.folding.groups_value_heads(layer / "ssm_out.weight")) {
    mixed = group_by_key_head(model.graph, mixed, key_heads, head_size);
  }
  return model.linear(mixed, layer / "ssm_out", model.width);
}

// One more expert serves every token, with a weight that is its own router's sigmoid.
Value add_experts(Decoder& model, Value x, Value normed, Layer layer) {
  Graph& graph = model.graph;
  x = graph.add(x, experts(model, normed, layer));
  const Value logit = model.linear(normed, layer / "ffn_gate_inp_shexp", 1);
  const Value weight =
      graph.route(logit, 1, {.score = Routing::Score::Sigmoid, .normalize = false}).weights;
  return graph.add(
      x, graph.mix(model.feed_forward(normed, layer, Activation::Silu, "_shexp"), weight));
}

void build(Decoder& model, bool groups_values) {
  model.stack({.feed_forward_norm = "post_attention_norm",
               .experts = std::bind_front(add_experts, std::ref(model)),
               .may_have_head = true},
              [&](Value x, Layer layer) {
                // Converters differ in the keys that mark a layer's kind, but not in its tensors.
                if (model.file.has(layer / "ssm_a") || model.file.has(layer / "ssm_out.weight")) {
                  return delta_net(model, x, layer, groups_values);
                }
                return model.attention(
                    x, layer, {.head_norms = true, .gates = AttentionStyle::Gates::EachValue});
              });
}

}  // namespace

// Converters reorder Qwen3.5's value heads into rounds, and leave Qwen3-Next's as they are.
void build_qwen35(Decoder& model) { build(model, false); }
void build_qwen3next(Decoder& model) { build(model, true); }

}  // namespace gannet
