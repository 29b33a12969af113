// Gemma 4: sliding and global attention, with a norm on both sides of every block. Some sizes add
// experts, and the small ones share caches and give each layer an embedding of its own.
#include <cmath>
#include <numbers>

#include "models/architectures.h"
#include "models/experts.h"
#include "models/rope.h"

namespace gannet {
namespace {

class Gemma {
 public:
  explicit Gemma(Decoder& model)
      : model_(model),
        file_(model.file),
        graph_(model.graph),
        width_(model.width),
        layer_input_size_(file_.count("embedding_length_per_layer_input", 0, 0)),
        layers_with_caches_(file_.layers() - file_.count("attention.shared_kv_layers", 0, 0)) {}

  void build() {
    // Each is read by the first layer of its kind, but a model may lack a kind.
    for (const char* key : {"attention.sliding_window", "rope.freq_base", "rope.freq_base_swa",
                            "rope.dimension_count", "rope.dimension_count_swa"}) {
      file_.pass_over_key(key);
    }
    model_.expect_activation(Activation::Gelu);
    Value x = graph_.scale(model_.embed(), std::sqrt(float(width_)));
    const Value layer_inputs = layer_input_size_ > 0 ? embed_for_layers(x) : Value{};
    for (Layer layer{0}; layer.index < file_.layers(); ++layer.index) {
      graph_.begin_layer();
      x = graph_.add(
          x, norm(attention(norm(x, layer / "attn_norm"), layer), layer / "post_attention_norm"));
      x = graph_.add(x, norm(feed_forward(x, layer), layer / "post_ffw_norm"));
      if (layer_inputs)
        x = graph_.add(x, norm(take_in(layer_inputs, x, layer), layer / "post_norm"));
      if (const std::string scale = layer / "layer_output_scale.weight"; file_.has(scale)) {
        x = graph_.scale(x, file_.values(scale, {1})[0]);
      }
    }
    const Norm last{file_.vector("output_norm.weight", {width_}), model_.epsilon};
    model_.logits(model_.last_norm(x, last));
    model_.cap_logits();
  }

 private:
  // What the sliding layers share, or the global ones.
  struct Kind {
    int head_size = 0;
    int window = 0;
    Rotation rotation;
    Norm value_norm;
    Value latest;  // The output of the last attention that has a cache.
  };

  Value norm(Value x, const std::string& name) { return model_.norm(x, name, width_); }

  Value embed_for_layers(Value x) {
    const int64_t size = int64_t{layer_input_size_} * file_.layers();
    const int tokens = file_.matrix("token_embd.weight", width_, Loader::any).matrix.rows;
    const StoredMatrix table = file_.layer_embedding(size, tokens);
    const Value own = graph_.scale(graph_.embed(file_.add(table, Device::Use::Lookup)),
                                   std::sqrt(float(layer_input_size_)));
    Value projected =
        graph_.scale(model_.linear(x, "per_layer_model_proj", size), 1 / std::sqrt(float(width_)));
    projected = model_.norm(projected, "per_layer_proj_norm", layer_input_size_);
    return graph_.scale(graph_.add(own, projected), 1 / std::numbers::sqrt2_v<float>);
  }

  Value take_in(Value layer_inputs, Value x, Layer layer) {
    const Value own =
        Graph::slice(layer_inputs, layer.index * layer_input_size_, layer_input_size_);
    const Value gate = model_.linear(x, layer / "inp_gate", layer_input_size_);
    return model_.linear(graph_.gate(gate, Activation::Gelu, own), layer / "proj", width_);
  }

  Kind& kind_of(Layer layer) {
    const bool sliding = model_.slides(layer);
    Kind& kind = kinds_[int(sliding)];
    if (kind.head_size > 0) return kind;
    kind.head_size = file_.count(sliding ? "attention.key_length_swa" : "attention.key_length");
    file_.values(layer / "attn_q_norm.weight", {kind.head_size});  // Before that size is trusted.
    kind.window = sliding ? file_.count("attention.sliding_window") : 0;
    kind.rotation = load_rotation(file_, {.sliding = sliding}, kind.head_size);
    kind.value_norm = {file_.add(std::vector<float>(kind.head_size, 1)), model_.epsilon};
    return kind;
  }

  Value attention(Value x, Layer layer) {
    Kind& kind = kind_of(layer);
    const int size = kind.head_size;
    const auto rows = [&](std::string_view heads) {
      return int64_t{size} * file_.count_in_layer(heads, layer.index, {}, 0);
    };
    const JoinedProjections qkv =
        model_.qkv(layer, rows("attention.head_count"), rows("attention.head_count_kv"));
    const auto turn = [&](Value heads, std::string_view norm) {
      return graph_.rope(model_.norm(heads, layer / norm, size), size, kind.rotation);
    };
    const Value query = turn(model_.linear(x, qkv.load(file_, 0)), "attn_q_norm");
    if (layer.index >= layers_with_caches_) {
      if (!kind.latest) fail("layer {} has no earlier one whose cache it could share", layer.index);
      for (const char* unused :
           {"attn_k.weight", "attn_k.scale", "attn_v.weight", "attn_v.scale", "attn_k_norm.weight"})
        file_.pass_over(layer / unused);
      return model_.linear(graph_.shared_attention(query, kind.latest), layer / "attn_output",
                           width_);
    }
    const Value key = model_.linear(x, qkv.load(file_, 1));
    const bool has_values = file_.has(layer / "attn_v.weight") || file_.has(qkv.name + ".weight");
    Value value = has_values ? model_.linear(x, qkv.load(file_, 2)) : key;
    value = graph_.rms_norm(value, kind.value_norm);
    kind.latest =
        graph_.attention(query, turn(key, "attn_k_norm"), value,
                         {.head_size = size, .window = kind.window, .forgets = true, .scale = 1});
    return model_.linear(kind.latest, layer / "attn_output", width_);
  }

  Value feed_forward(Value x, Layer layer) {
    const Value dense = model_.feed_forward(norm(x, layer / "ffn_norm"), layer, Activation::Gelu);
    if (!has_experts(model_, layer)) return dense;
    std::vector<float> weights = file_.values(layer / "ffn_gate_inp.scale", {width_});
    for (float& weight : weights) weight /= std::sqrt(float(width_));
    const Value router_input = graph_.rms_norm(x, {file_.add(weights), model_.epsilon});
    const Value chosen = experts(model_, norm(x, layer / "pre_ffw_norm_2"), layer,
                                 {.activation = Activation::Gelu, .router_input = router_input});
    const Value first = norm(dense, layer / "post_ffw_norm_1");
    return graph_.add(first, norm(chosen, layer / "post_ffw_norm_2"));
  }

  Decoder& model_;
  Loader& file_;
  Graph& graph_;
  const int width_;
  const int layer_input_size_;
  const int layers_with_caches_;
  Kind kinds_[2];
};

}  // namespace

void build_gemma4(Decoder& model) { Gemma(model).build(); }

}  // namespace gannet
