#include "models/decoder.h"

#include "models/experts.h"
#include "models/rope.h"

namespace gannet {

Decoder::Decoder(Loader& loader)
    : file(loader),
      width(loader.count("embedding_length")),
      epsilon(loader.real("attention.layer_norm_rms_epsilon")) {}

Value Decoder::embed() {
  const bool tied = !file.has("output.weight");
  const Weight& embedding = file.add(file.matrix("token_embd.weight", width, Loader::any),
                                     tied ? Device::Use::Both : Device::Use::Lookup);
  // The largest matrices go first: each is in memory twice while a device takes it in.
  output_ = tied ? &embedding : &file.add(file.scaled_matrix("output", width, embedding.rows));
  return graph.embed(embedding);
}

Value Decoder::logits(Value input) { return linear(input, *output_, "output"); }

void Decoder::stack(const Style& style, const Mixer& mixer) {
  Value x = embed();
  for (Layer layer{0}; layer.index < file.layers(); ++layer.index) {
    graph.begin_layer();
    x = graph.add(x, mixer(norm(x, layer / "attn_norm", width), layer));
    const Value normed = norm(x, layer / style.feed_forward_norm, width);
    if (!has_experts(*this, layer)) {
      x = graph.add(x, feed_forward(normed, layer));
    } else {
      x = style.experts ? style.experts(x, normed, layer)
                        : graph.add(x, experts(*this, normed, layer));
    }
  }
  graph.begin_layer();
  logits(norm(x, std::string(style.last_norm), width));
}

Value Decoder::linear(Value input, const Weight& weight, const std::string& name) {
  const std::string bias = name + ".bias";
  return graph.linear(input, weight, file.has(bias) ? file.vector(bias, {weight.rows}) : Vector{});
}

Value Decoder::linear(Value input, const std::string& name, int64_t rows) {
  return linear(input, file.add(file.scaled_matrix(name, input.width, rows)), name);
}

Value Decoder::norm(Value input, const std::string& name, int size) {
  return graph.rms_norm(input, {file.vector(name + ".weight", {size}), epsilon});
}

// The tensors say how wide it is: some files' `feed_forward_length` is wrong.
Value Decoder::feed_forward(Value input, Layer layer, Activation activation,
                            const std::string& suffix) {
  const Value gate = linear(input, layer / "ffn_gate" + suffix, Loader::any);
  const Value up = linear(input, layer / "ffn_up" + suffix, gate.width);
  return linear(graph.gate(gate, activation, up), layer / "ffn_down" + suffix, width);
}

Decoder::Projections Decoder::project(Value input, Layer layer, int head_size, bool gated) {
  const int heads = file.count_in_layer("attention.head_count", layer.index);
  const int64_t query_rows = int64_t(heads) * head_size * (gated ? 2 : 1);
  const int64_t kv_rows =
      int64_t(file.count_in_layer("attention.head_count_kv", layer.index, heads)) * head_size;
  const auto stored = [&](std::string_view name, int64_t first, int64_t rows) {
    const std::string joined = layer / "attn_qkv";
    if (!file.has(joined + ".weight")) return file.scaled_matrix(layer / name, width, rows);
    return file.scaled_matrix(joined, width, query_rows + 2 * kv_rows).rows(int(first), int(rows));
  };

  Projections result;
  const StoredMatrix queries = stored("attn_q", 0, query_rows);
  if (gated) {
    result.query =
        graph.linear(input, file.add(queries.periodic_rows(0, head_size, 2 * head_size)));
    result.gate =
        graph.linear(input, file.add(queries.periodic_rows(head_size, head_size, 2 * head_size)));
  } else {
    result.query = linear(input, file.add(queries), layer / "attn_q");
  }
  result.key = linear(input, file.add(stored("attn_k", query_rows, kv_rows)), layer / "attn_k");
  result.value =
      linear(input, file.add(stored("attn_v", query_rows + kv_rows, kv_rows)), layer / "attn_v");
  return result;
}

Value Decoder::attention(Value input, Layer layer, const AttentionStyle& style) {
  const int heads = file.count_in_layer("attention.head_count", layer.index);
  const int head_size = file.count("attention.key_length", width / heads);
  if (const int size = file.count("attention.value_length", head_size); size != head_size) {
    fail("key heads have {} values and value heads {}, which must be equal", head_size, size);
  }
  auto [query, key, value, gate] = project(input, layer, head_size, style.gated);
  if (style.head_norms) {
    query = norm(query, layer / "attn_q_norm", head_size);
    key = norm(key, layer / "attn_k_norm", head_size);
  }
  if (!rotation_) rotation_ = load_rotation(file, {style.pairs}, head_size);
  query = graph.rope(query, head_size, *rotation_);
  key = graph.rope(key, head_size, *rotation_);
  Value mixed = graph.attention(query, key, value, {head_size, style.window});
  if (style.gated) mixed = graph.gate(gate, Activation::Sigmoid, mixed);
  return linear(mixed, layer / "attn_output", width);
}

}  // namespace gannet
