// The blocks that architectures share. Each loads its tensors as it adds to the graph.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/folding.h"
#include "models/projection.h"

namespace gannet {

struct Layer {
  int index;

  std::string operator/(std::string_view name) const {
    return fmt::format("blk.{}.{}", index, name);
  }
};

struct AttentionStyle {
  Rotation::Pairs pairs = Rotation::Pairs::HalfSplit;
  bool head_norms = false;  // Of queries and keys.
  bool gated = false;       // `attn_q` holds each head's query, and then its output gate.
  int window = 0;
  int unrotated_period = 0;  // If not 0, the last of every so many layers has no RoPE.
};

// Tensors are named without `.weight` or `.bias`.
class Decoder {
 public:
  using Mixer = std::function<Value(Value, Layer)>;
  // Given the residual stream and its norm, returns the stream with the block's result added.
  using Block = std::function<Value(Value, Value, Layer)>;
  struct Style {
    std::string_view feed_forward_norm = "ffn_norm";
    std::string_view last_norm = "output_norm";
    Block experts;  // For the layers that have a router. By default, with softmax routing.
    bool may_have_head = false;
  };

  explicit Decoder(Loader& loader);

  // The whole model: an embedding; in each layer a mixer and a feed-forward block, each of them
  // normed before and added to the residual stream; a last norm; and the logits. Then the draft
  // head, if the loader wants it.
  void stack(const Style& style, const Mixer& mixer);

  void expect_activation(Activation activation);   // Refuses a file that names another.
  Value embed();                                   // Comes first,
  Value last_norm(Value input, const Norm& norm);  // then this after the layers,
  Value logits(Value input);                       // and this last.
  Value linear(Value input, const std::string& name, int64_t rows);  // With its bias, if any.
  Value linear(Value input, const Projection& projection);
  // Every product goes through these two, which give a folded matrix the input that it needs.
  Value product(Value input, const Weight& weight, const std::vector<float>& bias = {});
  Value expert_product(Value input, const Weight& stack, Value experts = {});
  JoinedProjections qkv(Layer layer, int64_t query_rows, int64_t kv_rows) const;
  Value norm(Value input, const std::string& name, int size);
  Value attention(Value input, Layer layer, const AttentionStyle& style);
  // `suffix` ends the tensors' names.
  Value feed_forward(Value input, Layer layer, Activation activation = Activation::Silu,
                     const std::string& suffix = "");

  Loader& file;
  Graph graph;
  Folding folding;
  const int width;
  const float epsilon;

 private:
  struct Projections {
    Value query, key, value, gate;
  };

  Value look_up(const Weight& table);
  Value run_layer(Value input, Layer layer, const Style& style, const Mixer& mixer);
  void draft_head(const Style& style, const Mixer& mixer, Norm last);
  Projections project(Value input, Layer layer, int head_size, bool gated);

  const Weight* embedding_ = nullptr;
  const Weight* output_ = nullptr;
  std::optional<Rotation> rotation_;  // Shared by all layers.
};

}  // namespace gannet
