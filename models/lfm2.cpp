// LFM2 and LFM3: gated short convolutions, with attention in the layers that have KV heads.
#include "models/architectures.h"
#include "models/experts.h"

namespace gannet {
namespace {

Value short_convolution(Decoder& model, Value x, Layer layer) {
  const int width = model.width;
  const Value projected = model.linear(x, layer / "shortconv.in_proj", int64_t{3} * width);
  const auto third = [&](int i) { return Graph::slice(projected, i * width, width); };
  const Vector taps = model.file.vector(layer / "shortconv.conv.weight",
                                        {model.file.count("shortconv.l_cache"), width});
  Value mixed = model.graph.gate(third(0), Activation::Identity, third(2));
  mixed = model.graph.causal_conv(mixed, taps, Activation::Identity);
  mixed = model.graph.gate(third(1), Activation::Identity, mixed);
  return model.linear(mixed, layer / "shortconv.out_proj", width);
}

bool convolves(Decoder& model, Layer layer) {
  return model.file.count_in_layer("attention.head_count_kv", layer.index, {}, 0) == 0;
}

}  // namespace

void build_lfm2(Decoder& model) {
  const int window = model.file.count("attention.sliding_window", 0, 0);
  // Despite its name, `token_embd_norm` comes last. Ollama's files have the usual name.
  const char* last = model.file.has("output_norm.weight") ? "output_norm" : "token_embd_norm";
  const auto add_experts = [&](Value x, Value normed, Layer layer) {
    return model.graph.add(x, experts(model, normed, layer, {Routing::Score::Sigmoid}));
  };
  model.stack({.last_norm = last, .experts = add_experts}, [&](Value x, Layer layer) {
    if (convolves(model, layer)) return short_convolution(model, x, layer);
    return model.attention(x, layer, {.head_norms = true, .window = window});
  });
}

// Its attention has a gate for each head, and in some layers a window with a rotation of its own.
void build_lfm3(Decoder& model) {
  Loader& file = model.file;
  const int window = file.count("attention.sliding_window");
  const bool norms_results = file.has("blk.0.post_attention_norm.weight");
  model.stack({.norms_results = norms_results}, [&](Value x, Layer layer) {
    if (convolves(model, layer)) return short_convolution(model, x, layer);
    const bool slides = model.slides(layer);
    const bool is_gated = file.has(layer / "attn_gate.weight");
    using enum AttentionStyle::Gates;
    return model.attention(x, layer,
                           {.rope = {.sliding = slides},
                            .head_norms = true,
                            .gates = is_gated ? EachHead : None,
                            .window = slides ? window : 0,
                            .forgets = true});
  });
}

}  // namespace gannet
