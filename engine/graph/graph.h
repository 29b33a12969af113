// A model's forward pass, as unfused commands whose activations and state have no memory yet.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "kernels/command.h"

namespace gannet {

// Stands in a graph's commands for memory that a session provides.
class Placeholder : public Buffer {
 public:
  Placeholder(size_t place, int floats) : Buffer(0), index(place), width(floats) {}

  const size_t index;  // Among the graph's activations, caches or states.
  const int width;     // Floats: of a token, or of a whole recurrent state.
};

struct CachePlaceholder : Placeholder {
  CachePlaceholder(size_t place, int floats, bool keys, int positions)
      : Placeholder(place, floats), holds_keys(keys), kept(positions) {}

  const bool holds_keys;
  const int kept;  // The latest positions, which are all that is read; 0 for every one.
};

inline const Placeholder& placeholder(const Buffer* buffer) {
  return static_cast<const Placeholder&>(*buffer);
}

// Some columns of an activation, for each token of a step.
using Value = View;

// Each builder checks its shapes against each other and against what devices can run, and throws.
class Graph {
 public:
  struct AttentionShape {
    int head_size = 0;
    int window = 0;
    bool forgets = false;        // The cache keeps little more than the window.
    std::optional<float> scale;  // By default, one over the root of the head size.
    int latent_size = 0;         // If set there is no value: see Attention.
    Vector sinks;
  };
  struct Choice {
    Value experts, weights;
  };
  struct DeltaRule {
    Vector decay;
    Vector alpha_bias;
    int key_heads = 0;
    int head_size = 0;
    float epsilon = 0;
    bool groups_values = false;
  };

  Graph() = default;
  Graph(Graph&&) = default;  // A copy's commands would point into the original.
  Graph& operator=(Graph&&) = default;

  // Starts each layer, and then the output. What comes before the first is the input.
  void begin_layer() { layer_starts_.push_back(commands_.size()); }

  Value embed(const Weight& table);
  Value linear(Value input, const Weight& weight, Vector bias = {});
  Value rms_norm(Value input, const Norm& norm);
  Value scale(Value input, float factor);
  Value saturate(Value input, float limit);
  Value concat(Value left, Value right, int parts);
  Choice route(Value logits, int slots, const Routing& routing);
  // Without `experts`, each matrix of the stack has a slot.
  Value expert_linear(Value input, const Weight& stack, Value experts = {});
  Value mix(Value input, Value weights);
  Value rope(Value input, int head_size, const Rotation& rotation);
  Value temperature(Value input, float growth, int period);
  Value hadamard(Value input, Vector signs, int block_size, bool inverse);
  Value add(Value left, Value right);
  Value add_experts_biases(Value input, Vector biases, Value experts);
  Value gate(Value gate, Activation activation, Value input, float limit = 0);
  Value attention(Value query, Value key, Value value, const AttentionShape& shape);
  // Attends to the cache of the attention whose output is `earlier`.
  Value shared_attention(Value query, Value earlier);
  Value causal_conv(Value input, Vector taps, Activation activation);
  Value gated_delta(Value qkv, Value alpha, Value beta, const DeltaRule& rule);
  // A hidden state is a row after the last norm. A model writes its own for embeddings and for its
  // draft head, which reads one with each token, and writes its own in turn. All are in one buffer,
  // from its start.
  Value read_hidden(int width);
  void write_hidden(Value input, const Norm& norm);
  static Value slice(Value whole, int first, int width);

  std::span<const Command> commands() const { return commands_; }
  std::span<Command> commands() { return commands_; }
  int layer_of(size_t command) const;                   // -1 for the input.
  Value logits() const;                                 // The last command's output.
  Value hidden_input() const { return hidden_input_; }  // Only a draft head has one.
  Value hidden_output() const { return hidden_output_; }
  const std::deque<CachePlaceholder>& caches() const { return caches_; }
  const std::deque<Placeholder>& states() const { return states_; }

 private:
  template <typename Op>
  Value emit(Op op, int width);
  Value new_value(int width);

  std::vector<Command> commands_;
  std::vector<size_t> layer_starts_;
  Value hidden_input_, hidden_output_;
  std::deque<Placeholder> activations_;
  std::deque<CachePlaceholder> caches_;
  std::deque<Placeholder> states_;
};

}  // namespace gannet
