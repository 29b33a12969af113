// The blocks that architectures share. Each loads its tensors as it adds to the graph.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "models/adapters.h"
#include "models/folding.h"
#include "models/projection.h"
#include "models/rope.h"

namespace gannet {

struct Layer {
  int index;

  std::string operator/(std::string_view name) const {
    return fmt::format("blk.{}.{}", index, name);
  }
};

struct AttentionStyle {
  enum class Gates {
    None,
    EachValue,  // `attn_q` holds each head's query, and then its output gate.
    EachHead,   // In `attn_gate`.
  };

  RopeStyle rope;
  bool rotates = true;
  bool head_norms = false;  // Of queries and keys.
  Gates gates = Gates::None;
  int window = 0;
  bool forgets = false;        // The cache keeps little more than the window.
  std::optional<float> scale;  // Of the scores, if it is not the usual one.
  bool has_temperature = false;
  bool has_sinks = false;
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
    Activation activation = Activation::Silu;
    float embedding_scale = 1;
    bool norms_results = false;  // Of the mixer and the feed-forward block, before they are added.
  };

  Decoder(Loader& loader, std::span<const AdapterChoice> adapter_choices);

  // The whole model: an embedding; in each layer a mixer and a feed-forward block, each of them
  // normed before and added to the residual stream; a last norm; and the logits. Then the draft
  // head, if the loader wants it.
  void stack(const Style& style, const Mixer& mixer);

  void expect_activation(Activation activation);   // Refuses a file that names another.
  Value embed();                                   // Comes first,
  Value last_norm(Value input, const Norm& norm);  // then this after the layers,
  Value logits(Value input);                       // and this last.
  void cap_logits();  // After that, in a family whose files may ask for it.
  Value linear(Value input, const std::string& name, int64_t rows);  // With its bias, if any.
  Value linear(Value input, const Projection& projection);
  // Every product goes through these two. They give a folded matrix the input that it needs, and
  // apply the adapters.
  Value product(Value input, const Weight& weight, const std::vector<float>& bias = {});
  Value expert_product(Value input, const Weight& stack, Value experts = {});
  JoinedProjections qkv(Layer layer, int64_t query_rows, int64_t kv_rows) const;
  Value norm(Value input, const std::string& name, int size);
  Value with_temperature(Value query, std::optional<int> usual_period = {});  // If a key asks.
  // Whether the layer has a sliding window. Where the file does not say, the last of every
  // `global_period` layers has none.
  bool slides(Layer layer, std::optional<int> global_period = {});
  Value attention(Value input, Layer layer, const AttentionStyle& style);
  // `suffix` ends the tensors' names.
  Value feed_forward(Value input, Layer layer, Activation activation = Activation::Silu,
                     const std::string& suffix = "");

  Loader& file;
  Graph graph;
  Folding folding;
  Adapters adapters;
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
  std::optional<Rotation> rotations_[2];  // By RopeStyle::sliding. The layers share them.
};

}  // namespace gannet
