// The commands that devices run; kernels/reference/ has the plain definition of each.
//
// A member marked "fused" may be absent, and is set only by the planner's fusions. All views of a
// command have as many rows, and no output overlaps an input. Commands that look back in time
// (Rope, Temperature, Attention, CausalConv, GatedDelta) get every token of the step, and each row
// looks back in its own segment's sequence. Every output is written in full, even if the next
// command is its one reader.
//
// Devices may rely on these: a matrix's columns are a multiple of 32; attention's head size is a
// multiple of 8 (of 32 with a quantized cache) up to 576; the delta rule's is 32, 64 or 128.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "kernels/memory.h"

namespace gannet {

// A step of up to so many rows is small: it waits for memory, and not for arithmetic.
constexpr int small_step_rows = 16;
constexpr int most_drafts = small_step_rows - 1;  // Of a segment.

// x * weight / sqrt(mean(x^2) + epsilon), over each run of weight.size() values of a row.
struct Norm {
  Vector weight;
  float epsilon = 0;
};

// Turns the first 2 * frequencies.size() values of each head. Pair i turns by the f32 product
// position * frequencies[i], in radians, and is multiplied by `magnitude`.
struct Rotation {
  enum class Pairs { Adjacent, HalfSplit };  // (2i, 2i + 1), or (i, i + frequencies.size()).
  Pairs pairs = Pairs::Adjacent;
  Vector frequencies;
  float magnitude = 1;
};

enum class Activation { Identity, Silu, Sigmoid, Gelu };  // Gelu is the form with tanh.

// The keys and values of one layer, zeroed when allocated. Each buffer is a run of pages, which
// hold `page_positions` positions of kv_heads * head_size values in the device's own layout. A
// segment's table says which pages are its own. Entries that a row does not see are stale but
// finite. The formats are F32, F16, Q8_0 and Q4_0, rounded from f32 as kernels/reference/blocks.h
// says.
struct KvCache {
  static constexpr int page_positions = 256;
  Buffer* keys = nullptr;
  Buffer* values = nullptr;
  Format key_format = Format::F16;
  Format value_format = Format::F16;
  bool slides = false;  // It keeps only a window, in the pages of Segment::window_pages.
};

// For each channel c: y[t][c] = sum over j of taps[c * length + j] * x[t - (length - 1) + j][c].
//
// `state` has, for each sequence, the inputs of its last ring_rows() positions: that of position p
// in row p % ring_rows(). They outlast any drafts, so to go back is just to give an earlier
// position. All zeros stand for no past.
struct Convolution {
  Vector taps;
  int length = 0;
  Buffer* state = nullptr;

  int ring_rows() const { return length + most_drafts; }
  int state_floats() const { return taps.size() / length * ring_rows(); }  // Of one sequence.
};

// Row i of the output is row Step::tokens[i] of the table.
struct GetRows {
  const Weight* table = nullptr;
  View output;
};

// output = weight . norm(input) + bias + residual, for each product.
struct Linear {
  static constexpr int max_products = 4;
  struct Product {
    const Weight* weight = nullptr;
    View output;
    Vector bias;    // Fused.
    View residual;  // Fused.
  };
  View input;
  std::vector<Product> products;  // More than one is a fusion. Their formats may differ.
  std::optional<Norm> norm;       // Fused; it spans the whole row.
};

// output = activation(gate . norm(input)) * (up . norm(input)). Only made by fusion.
struct GatedLinear {
  View input;
  const Weight* gate = nullptr;
  const Weight* up = nullptr;
  Activation activation = Activation::Silu;
  View output;
  std::optional<Norm> norm;  // Fused; it spans the whole row.
};

// Picks each token's experts from the router's logits: those whose score plus bias is greatest, in
// that order, the first on a tie. With groups, only the runs of experts whose two best add up to
// the most take part. A weight is the score alone, over the sum of those picked if `normalize`.
struct Routing {
  static constexpr int max_experts = 1024;
  enum class Score { Softmax, Sigmoid };
  Score score = Score::Softmax;
  Vector bias;  // May be absent.
  bool normalize = true;
  float factor = 1;  // Of the weights.
  int groups = 1;
  int groups_used = 1;
};

struct Route {
  static constexpr float least_sum = 0x1p-14f;  // By which weights are divided.
  View logits;
  Routing routing;
  View experts;  // Their indices, as floats: one for each slot.
  View weights;
};

// For each slot of a token, the product with one matrix of a stack: the one that `experts` names,
// or without that view the slot's own. The slots' outputs lie side by side, as do their inputs
// unless they share one. No two slots of a token name one matrix, and its rows are a multiple of 8.
struct ExpertLinear {
  View input;
  View experts;
  const Weight* weight = nullptr;
  View output;
  const Weight* gate = nullptr;  // Fused: the output is multiplied by activation(gate . input).
  Activation activation = Activation::Silu;

  int slots() const { return output.width / weight->rows; }
  bool shares_input() const { return input.width == weight->columns; }
};

// output = residual + the sum over slots of weights[slot] * that slot's input.
struct Mix {
  View input;
  View weights;
  View output;
  View residual;  // Fused.
};

// output = (norm(input) + residual) * factor.
struct RmsNorm {
  View input;
  Norm norm;
  View output;
  View residual;     // Fused.
  float factor = 1;  // Fused.
};

// output = factor * input, or if `saturates`, factor * tanh(input / factor).
struct Scale {
  View input;
  float factor = 1;
  bool saturates = false;
  View output;
};

// Each view is `parts` equal parts. One of the output is one of `left`, then one of `right`.
struct Concat {
  View left;
  View right;
  int parts = 1;
  View output;
};

struct Rope {
  View input;
  int head_size = 0;
  Rotation rotation;
  View output;
};

// output = input * (1 + growth * ln(1 + floor(position / period))).
struct Temperature {
  View input;
  float growth = 0;
  int period = 1;
  View output;
};

// Transforms each block of a row by T[i][j] = (-1)^popcount(i & j) / sqrt(block_size), which is its
// own inverse. output = T(signs * input), or if `inverse`, signs * T(input).
struct Hadamard {
  static constexpr int max_block_size = 2048;  // One fits any GPU's shared memory.
  View input;
  Vector signs;        // Whole blocks, and a multiple of 32. They repeat along a longer row.
  int block_size = 0;  // A power of two.
  bool inverse = false;
  View output;
};

struct Add {
  View left;
  View right;
  View output;
};

// With `experts`, a row is one equal part for each slot. `bias` then has such a part for each
// expert, and a slot takes that of the expert which it names.
struct AddBias {
  View input;
  Vector bias;
  View output;
  View experts;

  int part_width() const { return experts ? input.width / experts.width : input.width; }
};

// output = activation(gate) * input. If `gate` is narrower, each of its values serves a run of the
// input's.
//
// With a `limit` it is gpt-oss's form, and `activation` is not used. With g = min(gate, limit),
// output = g * sigmoid(limited_slope * g) * (clamp(input, -limit, limit) + 1).
struct Gate {
  static constexpr float limited_slope = 1.702f;
  View gate;
  Activation activation = Activation::Identity;
  View input;
  View output;
  float limit = 0;

  int run() const { return input.width / gate.width; }
  bool is_plain() const { return limit == 0 && run() == 1; }  // No other is fused.
};

// Appends the step's keys and values to the cache, then attends causally to it. Query head h reads
// KV head h / (heads / kv_heads).
//
// With a latent cache a head's value is the end of its key, and there is no `value` and no cache of
// values. With a shared one an earlier command has appended, and there is no `key` either.
struct Attention {
  static constexpr int max_head_size = 576;
  static constexpr int max_latent_size = 512;

  View query;
  View key;
  View value;
  KvCache cache;
  int head_size = 0;
  float scale = 1;
  int window = 0;  // Position p sees p - window + 1 to p; 0 for all.
  View output;
  std::optional<Norm> query_norm;    // Fused; over each head, before the rotation.
  std::optional<Norm> key_norm;      // Fused; likewise.
  std::optional<Rotation> rotation;  // Fused; of queries and keys.
  View gate;                         // Fused: the output is multiplied by sigmoid(gate).
  int latent_size = 0;               // The values of a head of a latent cache: a multiple of 32.
  int shared_heads = 0;              // The KV heads of a shared cache.
  // May be absent, and never goes with `gate`. For each head, one more score for the softmax, which
  // is not scaled and has no value.
  Vector sinks;

  int heads() const { return query.width / head_size; }
  int kv_heads() const { return shared_heads > 0 ? shared_heads : key.width / head_size; }
  int value_size() const { return latent_size > 0 ? latent_size : head_size; }
};

// output = output_gate * activation(convolution(input_gate * input)).
struct CausalConv {
  View input;
  Convolution convolution;
  Activation activation = Activation::Identity;
  View output;
  View input_gate;   // Fused.
  View output_gate;  // Fused.
};

// The gated delta rule. A row of `qkv` is key_heads queries, key_heads keys, then value_heads
// values, each of head_size. Value head h takes q and k from key_head_of(h):
//   q /= sqrt((sum(q^2) + epsilon) * head_size);  k /= sqrt(sum(k^2) + epsilon)
//   M *= exp(decay[h] * softplus(alpha[h] + alpha_bias[h]))
//   M += k (sigmoid(beta[h]) * (v - M'k))';  output = M'q
//
// `state` has state_floats() for each sequence, all zeros at the start: each head's M, and then a
// log, both in the device's own layout. M cannot go back, so it is stored as it was before a
// segment's drafts, and the log gets what each draft would do to each head: its decay, key and
// change. The next step first applies Segment::replay of those, with the same arithmetic.
struct GatedDelta {
  View qkv;
  View alpha;
  View beta;
  Vector decay;
  Vector alpha_bias;
  Buffer* state = nullptr;
  int key_heads = 0;
  int value_heads = 0;
  int head_size = 0;
  float epsilon = 0;
  View output;
  std::optional<Convolution> convolution;  // Fused: `qkv` first passes through it, and SiLU.
  std::optional<Norm> norm;                // Fused; over each head of the output.
  View gate;                               // Fused: after the norm, multiplies by silu(gate).
  bool groups_values = false;              // The value heads of a key head lie side by side.

  int values_a_key() const { return groups_values ? value_heads / key_heads : 1; }
  int key_head_of(int value_head) const { return value_head / values_a_key() % key_heads; }
  int matrix_floats() const { return value_heads * head_size * head_size; }
  int log_entry_floats() const { return 2 * head_size + 4; }  // For one draft and one head.
  int log_floats() const { return most_drafts * value_heads * log_entry_floats(); }
  int state_floats() const { return matrix_floats() + log_floats(); }
};

// Finds each row's greatest values, so that the host need not read them all. The columns are dealt
// like cards into `hands`: column c goes to hand c % hands. For each hand in turn, the output has
// its `picks` greatest values in order, the first column on a tie, each followed by its column as a
// float. Whatever is not finite counts as infinity. The input has at least hands * picks columns.
struct Shortlist {
  static constexpr int hands = 512;
  static constexpr int picks = 4;
  static constexpr int width = hands * picks * 2;  // Of the output.
  View input;
  View output;
};

using Command = std::variant<GetRows, Linear, GatedLinear, Route, ExpertLinear, Mix, RmsNorm, Scale,
                             Concat, Rope, Temperature, Hadamard, Add, AddBias, Gate, Attention,
                             CausalConv, GatedDelta, Shortlist>;

}  // namespace gannet
