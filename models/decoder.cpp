#include "models/decoder.h"

#include <utility>

#include "models/experts.h"

namespace gannet {

Decoder::Decoder(Loader& loader, std::span<const AdapterChoice> adapter_choices)
    : file(loader),
      folding(loader, graph),
      adapters(loader, graph, adapter_choices),
      width(loader.count("embedding_length")),
      epsilon(loader.real("attention.layer_norm_rms_epsilon")) {}

Value Decoder::embed() {
  const bool tied = !file.has("output.weight");
  StoredMatrix table = file.scaled_matrix("token_embd", width, Loader::any);
  if (tied) table.names.push_back({"output.weight", table.matrix.rows, 0});
  embedding_ = &file.add(table, tied ? Device::Use::Both : Device::Use::Lookup);
  // The largest matrices go first: each is in memory twice while a device takes it in.
  output_ = tied ? embedding_ : &file.add(file.scaled_matrix("output", width, embedding_->rows));
  return look_up(*embedding_);
}

Value Decoder::look_up(const Weight& table) {
  Value rows = graph.embed(table);
  if (&table == embedding_) rows = folding.unfold_embedding(rows);
  if (!table.scales.empty()) rows = graph.scale(rows, table.scale());
  return adapters.adapt_lookup(rows, table);
}

Value Decoder::logits(Value input) {
  return product(input, *output_, load_bias(file, "output", output_->rows));
}

void Decoder::cap_logits() {
  const float limit = file.real("final_logit_softcapping", 0);
  if (limit > 0) graph.saturate(graph.logits(), limit);
}

void Decoder::expect_activation(Activation activation) {
  const std::string_view own = activation == Activation::Gelu ? "gelu" : "silu";
  const std::string_view named = file.text("hidden_activation", own);
  if (named == own || named == (activation == Activation::Gelu ? "gelu_pytorch_tanh" : "swish"))
    return;
  fail("hidden_activation is {}, and gannet runs this architecture with {}", named, own);
}

void Decoder::stack(const Style& style, const Mixer& mixer) {
  expect_activation(style.activation);
  Value x = embed();
  if (style.embedding_scale != 1) x = graph.scale(x, style.embedding_scale);
  for (Layer layer{0}; layer.index < file.layers(); ++layer.index) {
    graph.begin_layer();
    x = run_layer(x, layer, style, mixer);
  }
  const Norm last{file.vector(fmt::format("{}.weight", style.last_norm), {width}), epsilon};
  logits(last_norm(x, last));
  if (file.wants_head() && style.may_have_head) draft_head(style, mixer, last);
}

Value Decoder::run_layer(Value input, Layer layer, const Style& style, const Mixer& mixer) {
  const auto added = [&](Value stream, Value result, std::string_view its_norm) {
    return graph.add(stream, style.norms_results ? norm(result, layer / its_norm, width) : result);
  };
  const Value mixed = mixer(norm(input, layer / "attn_norm", width), layer);
  const Value x = added(input, mixed, "post_attention_norm");
  const Value normed = norm(x, layer / style.feed_forward_norm, width);
  if (!has_experts(*this, layer)) {
    return added(x, feed_forward(normed, layer, style.activation), "post_ffw_norm");
  }
  return style.experts ? style.experts(x, normed, layer)
                       : graph.add(x, experts(*this, normed, layer));
}

Value Decoder::last_norm(Value input, const Norm& norm) {
  graph.begin_layer();
  graph.write_hidden(input, norm);
  return graph.rms_norm(input, norm);
}

// One more layer, which takes a token and the hidden state of the position before it. Where it has
// no table, last norm or output matrix of its own, it uses the model's.
void Decoder::draft_head(const Style& style, const Mixer& mixer, Norm last) {
  file.begin_head(std::exchange(graph, {}));
  const Layer layer{file.layers()};
  const auto has = [&](std::string_view name) { return file.has(layer / name + ".weight"); };

  const Weight* table = embedding_;
  if (has("nextn.embed_tokens")) {
    table = &file.add(file.scaled_matrix(layer / "nextn.embed_tokens", width, table->rows),
                      Device::Use::Lookup);
  }
  Value x = look_up(*table);
  graph.begin_layer();
  x = norm(x, layer / "nextn.enorm", width);
  x = graph.concat(x, norm(graph.read_hidden(width), layer / "nextn.hnorm", width), 1);
  x = run_layer(linear(x, layer / "nextn.eh_proj", width), layer, style, mixer);
  if (!graph.states().empty()) fail("the draft head has no attention");

  if (has("nextn.shared_head_norm")) {
    last.weight = file.vector(layer / "nextn.shared_head_norm.weight", {width});
  }
  x = last_norm(x, last);
  if (has("nextn.shared_head_head")) {
    linear(x, layer / "nextn.shared_head_head", output_->rows);
  } else {
    file.count_product(*output_);
    logits(x);
  }
}

Value Decoder::product(Value input, const Weight& weight, const std::vector<float>& bias) {
  const Value plain = graph.linear(folding.input_for(weight, input), weight,
                                   bias.empty() ? Vector{} : file.add(bias));
  return adapters.adapt_product(plain, weight, input);
}

Value Decoder::expert_product(Value input, const Weight& stack, Value experts) {
  const Value plain = graph.expert_linear(folding.input_for(stack, input), stack, experts);
  return adapters.adapt_product(plain, stack, input, experts);
}

Value Decoder::linear(Value input, const Projection& projection) {
  return product(input, file.add(projection.stored), projection.bias);
}

Value Decoder::linear(Value input, const std::string& name, int64_t rows) {
  const StoredMatrix stored = file.scaled_matrix(name, input.width, rows);
  return linear(input, {stored, load_bias(file, name, stored.matrix.rows)});
}

JoinedProjections Decoder::qkv(Layer layer, int64_t query_rows, int64_t kv_rows) const {
  return {
      layer / "attn_qkv",
      width,
      {{layer / "attn_q", query_rows}, {layer / "attn_k", kv_rows}, {layer / "attn_v", kv_rows}}};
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
  const JoinedProjections joined = qkv(layer, query_rows, kv_rows);

  Projections result;
  const Projection queries = joined.load(file, 0);
  if (gated) {
    result.query = linear(input, queries.periodic_rows(0, head_size, 2 * head_size));
    result.gate = linear(input, queries.periodic_rows(head_size, head_size, 2 * head_size));
  } else {
    result.query = linear(input, queries);
  }
  result.key = linear(input, joined.load(file, 1));
  result.value = linear(input, joined.load(file, 2));
  return result;
}

// Mistral's models sharpen the scores further each time that the context passes a period.
Value Decoder::with_temperature(Value query, std::optional<int> usual_period) {
  const float growth = file.real("attention.temperature_scale", 0);
  if (growth == 0) return query;
  return graph.temperature(query, growth, file.count("attention.temperature_length", usual_period));
}

bool Decoder::slides(Layer layer, std::optional<int> global_period) {
  // A flag, or the period of the global layers.
  const int pattern =
      file.count_in_layer("attention.sliding_window_pattern", layer.index, global_period, 0);
  return pattern == 1 || (pattern > 1 && (layer.index + 1) % pattern != 0);
}

Value Decoder::attention(Value input, Layer layer, const AttentionStyle& style) {
  using enum AttentionStyle::Gates;
  const int heads = file.count_in_layer("attention.head_count", layer.index);
  const int head_size = file.count("attention.key_length", width / heads);
  if (const int size = file.count("attention.value_length", head_size); size != head_size) {
    fail("key heads have {} values and value heads {}, which must be equal", head_size, size);
  }
  auto [query, key, value, gate] = project(input, layer, head_size, style.gates == EachValue);
  if (style.gates == EachHead) gate = linear(input, layer / "attn_gate", heads);
  if (style.head_norms) {
    query = norm(query, layer / "attn_q_norm", head_size);
    key = norm(key, layer / "attn_k_norm", head_size);
  }
  if (style.has_temperature) query = with_temperature(query, original_context(file));
  if (style.window == 0) file.pass_over_key("rope.freq_base_swa");
  std::optional<Rotation>& rotation = rotations_[int(style.rope.sliding)];
  if (!rotation) rotation = load_rotation(file, style.rope, head_size);
  if (style.rotates) {
    query = graph.rope(query, head_size, *rotation);
    key = graph.rope(key, head_size, *rotation);
  }
  Graph::AttentionShape shape{head_size, style.window, style.forgets, style.scale};
  if (const float scale = file.real("attention.scale", 0); scale > 0) shape.scale = scale;
  if (style.has_sinks) shape.sinks = file.vector(layer / "attn_sinks.weight", {heads});
  Value mixed = graph.attention(query, key, value, shape);
  if (gate) mixed = graph.gate(gate, Activation::Sigmoid, mixed);
  return linear(mixed, layer / "attn_output", width);
}

}  // namespace gannet
