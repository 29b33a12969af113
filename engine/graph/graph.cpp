#include "engine/graph/graph.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/base/arithmetic.h"
#include "kernels/base/error.h"
#include "kernels/operands.h"

namespace gannet {
namespace {

void expect_width(std::string_view what, int found, int expected) {
  if (found != expected) fail("{} has {} values, not {}", what, found, expected);
}

// How many parts of `size` make up `width`.
int divide_evenly(std::string_view what, int width, int size) {
  if (size <= 0 || width % size != 0) fail("{}: {} is not a multiple of {}", what, width, size);
  return width / size;
}

}  // namespace

Value Graph::new_value(int width) {
  Placeholder& memory = activations_.emplace_back(activations_.size(), width);
  return {.buffer = &memory, .rows = 1, .width = width, .stride = round_up(width, 4)};
}

template <typename Op>
Value Graph::emit(Op op, int width) {
  op.output = new_value(width);
  commands_.emplace_back(op);
  return op.output;
}

int Graph::layer_of(size_t command) const {
  return int(std::ranges::upper_bound(layer_starts_, command) - layer_starts_.begin()) - 1;
}

Value Graph::embed(const Weight& table) {
  divide_evenly("an embedding's width", table.columns, 32);
  return emit(GetRows{&table}, table.columns);
}

Value Graph::linear(Value input, const Weight& weight, Vector bias) {
  divide_evenly("a matrix's columns", weight.columns, 32);
  expect_width("a matrix's input", input.width, weight.columns);
  const Value product = new_value(weight.rows);
  commands_.emplace_back(Linear{input, {{&weight, product}}});
  if (!bias) return product;
  expect_width("a bias", bias.size(), weight.rows);
  return emit(AddBias{product, bias}, weight.rows);
}

Value Graph::rms_norm(Value input, const Norm& norm) {
  divide_evenly("a norm's input", input.width, norm.weight.size());
  return emit(RmsNorm{input, norm}, input.width);
}

Value Graph::scale(Value input, float factor) { return emit(Scale{input, factor}, input.width); }

Value Graph::saturate(Value input, float limit) {
  return emit(Scale{input, limit, true}, input.width);
}

Value Graph::concat(Value left, Value right, int parts) {
  for (const Value& side : {left, right}) divide_evenly("a concatenation", side.width, parts);
  return emit(Concat{left, right, parts}, left.width + right.width);
}

Graph::Choice Graph::route(Value logits, int slots, const Routing& routing) {
  if (logits.width > Routing::max_experts) {
    fail("there are {} experts, and gannet runs up to {}", logits.width, Routing::max_experts);
  }
  if (routing.bias) expect_width("the experts' bias", routing.bias.size(), logits.width);
  const int group_size = divide_evenly("experts and their groups", logits.width, routing.groups);
  if (routing.groups_used > routing.groups || (routing.groups > 1 && group_size < 2) ||
      slots > group_size * routing.groups_used) {
    fail("{} experts cannot be picked from {} of {} groups of {}", slots, routing.groups_used,
         routing.groups, group_size);
  }
  const Choice choice{new_value(slots), new_value(slots)};
  commands_.emplace_back(Route{logits, routing, choice.experts, choice.weights});
  return choice;
}

Value Graph::expert_linear(Value input, const Weight& stack, Value experts) {
  const int slots = experts ? experts.width : stack.count;
  divide_evenly("a matrix's columns", stack.columns, 32);
  divide_evenly("an expert's rows", stack.rows, 8);
  if (input.width != stack.columns)
    expect_width("experts' input", input.width, slots * stack.columns);
  return emit(ExpertLinear{input, experts, &stack}, slots * stack.rows);
}

Value Graph::mix(Value input, Value weights) {
  return emit(Mix{input, weights}, divide_evenly("experts' outputs", input.width, weights.width));
}

Value Graph::rope(Value input, int head_size, const Rotation& rotation) {
  divide_evenly("a rotation's input", input.width, head_size);
  const int turned = 2 * rotation.frequencies.size();
  if (turned > head_size) fail("{} values cannot be rotated in a head of {}", turned, head_size);
  return emit(Rope{input, head_size, rotation}, input.width);
}

Value Graph::temperature(Value input, float growth, int period) {
  return emit(Temperature{input, growth, period}, input.width);
}

Value Graph::hadamard(Value input, Vector signs, int block_size, bool inverse) {
  if (!std::has_single_bit(unsigned(block_size)) || block_size > Hadamard::max_block_size) {
    fail("Hadamard blocks have {} values, and gannet runs powers of two up to {}", block_size,
         Hadamard::max_block_size);
  }
  divide_evenly("a Hadamard transform's signs", signs.size(), std::max(block_size, 32));
  divide_evenly("a Hadamard transform's input", input.width, signs.size());
  return emit(Hadamard{input, signs, block_size, inverse}, input.width);
}

Value Graph::add(Value left, Value right) {
  expect_width("a term of a sum", right.width, left.width);
  return emit(Add{left, right}, left.width);
}

Value Graph::add_experts_biases(Value input, Vector biases, Value experts) {
  divide_evenly("experts' biases", biases.size(), input.width / experts.width);
  return emit(AddBias{.input = input, .bias = biases, .experts = experts}, input.width);
}

Value Graph::gate(Value gate, Activation activation, Value input, float limit) {
  divide_evenly("a gate's input", input.width, gate.width);
  return emit(Gate{.gate = gate, .activation = activation, .input = input, .limit = limit},
              input.width);
}

Value Graph::attention(Value query, Value key, Value value, const AttentionShape& shape) {
  const int size = shape.head_size, latent = shape.latent_size;
  if (size % 8 != 0 || size > Attention::max_head_size) {
    fail("attention heads have {} values, and gannet runs multiples of 8 up to {}", size,
         Attention::max_head_size);
  }
  if (latent % 32 != 0 || latent > std::min(size, Attention::max_latent_size)) {
    fail("the latent cache has {} values, and gannet runs multiples of 32 up to {}", latent,
         Attention::max_latent_size);
  }
  divide_evenly("query heads and KV heads", divide_evenly("a query", query.width, size),
                divide_evenly("a key", key.width, size));
  expect_width("attention's value", value.width, latent > 0 ? 0 : key.width);
  const auto new_cache = [&](bool holds_keys) {
    return &caches_.emplace_back(caches_.size(), key.width, holds_keys,
                                 shape.forgets ? shape.window : 0);
  };
  const Attention command{.query = query,
                          .key = key,
                          .value = value,
                          .cache = {.keys = new_cache(true),
                                    .values = latent > 0 ? nullptr : new_cache(false),
                                    .slides = shape.forgets && shape.window > 0},
                          .head_size = size,
                          .scale = shape.scale.value_or(1 / std::sqrt(float(size))),
                          .window = shape.window,
                          .latent_size = latent,
                          .sinks = shape.sinks};
  if (shape.sinks) expect_width("attention's sinks", shape.sinks.size(), command.heads());
  return emit(command, command.heads() * command.value_size());
}

Value Graph::shared_attention(Value query, Value earlier) {
  auto command = std::get<Attention>(*std::ranges::find(
      commands_, earlier.buffer, [](const Command& each) { return outputs(each).front().buffer; }));
  command.shared_heads = command.kv_heads();
  divide_evenly("query heads and KV heads",
                divide_evenly("a query", query.width, command.head_size), command.shared_heads);
  command.query = query;
  command.key = command.value = {};
  return emit(command, command.heads() * command.value_size());
}

Value Graph::causal_conv(Value input, Vector taps, Activation activation) {
  const int length = divide_evenly("a convolution's taps", taps.size(), input.width);
  Convolution convolution{taps, length};
  convolution.state = &states_.emplace_back(states_.size(), convolution.state_floats());
  return emit(CausalConv{input, convolution, activation}, input.width);
}

Value Graph::gated_delta(Value qkv, Value alpha, Value beta, const DeltaRule& rule) {
  const int size = rule.head_size;
  if (size != 32 && size != 64 && size != 128) {
    fail("delta-rule heads have {} values, and gannet runs 32, 64 or 128", size);
  }
  const int heads = rule.decay.size();
  divide_evenly("value heads and key heads", heads, rule.key_heads);
  expect_width("the delta rule's input", qkv.width, (2 * rule.key_heads + heads) * size);
  for (const int width : {alpha.width, beta.width, rule.alpha_bias.size()}) {
    expect_width("a gate of the delta rule", width, heads);
  }
  GatedDelta command{.qkv = qkv,
                     .alpha = alpha,
                     .beta = beta,
                     .decay = rule.decay,
                     .alpha_bias = rule.alpha_bias,
                     .key_heads = rule.key_heads,
                     .value_heads = heads,
                     .head_size = size,
                     .epsilon = rule.epsilon,
                     .groups_values = rule.groups_values};
  command.state = &states_.emplace_back(states_.size(), command.state_floats());
  return emit(command, heads * size);
}

Value Graph::read_hidden(int width) { return hidden_input_ = new_value(width); }

// The logits have a norm of their own, so that they fuse and round as they would without this one.
void Graph::write_hidden(Value input, const Norm& norm) { hidden_output_ = rms_norm(input, norm); }

Value Graph::slice(Value whole, int first, int width) {
  if (first < 0 || first % 4 != 0 || width <= 0 || first + width > whole.width) {
    fail("{} values from {} are no slice of {}", width, first, whole.width);
  }
  whole.offset += first;
  whole.width = width;
  return whole;
}

Value Graph::logits() const { return outputs(commands_.back()).front(); }

}  // namespace gannet
