// Qwen3.5: gated delta-net layers, with gated attention in every fourth or so.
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

Value delta_net(Decoder& model, Value x, Layer layer) {
  Loader& file = model.file;
  // The keys have Mamba's names, and other meanings.
  const int head_size = file.count("ssm.state_size");
  const int key_heads = file.count("ssm.group_count");
  const int64_t value_heads = file.count("ssm.time_step_rank");

  const int64_t inner = value_heads * head_size;
  const JoinedProjections wide{
      layer / "attn_qkv_gate",
      model.width,
      {{layer / "attn_qkv", 2L * key_heads * head_size + inner}, {layer / "attn_gate", inner}}};
  const JoinedProjections rates{
      layer / "ssm_beta_alpha",
      model.width,
      {{layer / "ssm_beta", value_heads}, {layer / "ssm_alpha", value_heads}}};
  Value qkv = model.linear(x, wide.load(file, 0));
  const Value gate = model.linear(x, wide.load(file, 1));
  const Value alpha = model.linear(x, rates.load(file, 1));
  const Value beta = model.linear(x, rates.load(file, 0));

  const Vector taps =
      file.vector(layer / "ssm_conv1d.weight", {file.count("ssm.conv_kernel"), qkv.width});
  qkv = model.graph.causal_conv(qkv, taps, Activation::Silu);
  const std::string_view bias = file.has(layer / "ssm_dt") ? "ssm_dt" : "ssm_dt.bias";  // Ollama's.
  Value mixed = model.graph.gated_delta(qkv, alpha, beta,
                                        {.decay = file.vector(layer / "ssm_a", {value_heads}),
                                         .alpha_bias = file.vector(layer / bias, {value_heads}),
                                         .key_heads = key_heads,
                                         .head_size = head_size,
                                         .epsilon = model.epsilon});
  mixed =
      model.graph.gate(gate, Activation::Silu, model.norm(mixed, layer / "ssm_norm", head_size));
  if (model.folding.groups_value_heads(layer / "ssm_out.weight")) {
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

}  // namespace

void build_qwen35(Decoder& model) {
  model.stack({.feed_forward_norm = "post_attention_norm",
               .experts = std::bind_front(add_experts, std::ref(model)),
               .may_have_head = true},
              [&](Value x, Layer layer) {
                // Converters differ in the keys that mark a layer's kind, but not in its tensors.
                if (model.file.has(layer / "ssm_a") || model.file.has(layer / "ssm_out.weight")) {
                  return delta_net(model, x, layer);
                }
                return model.attention(x, layer, {.head_norms = true, .gated = true});
              });
}

}  // namespace gannet
