// DeepSeek2 and GLM-4.7-Flash: attention to a latent cache, and experts beside a shared one.
#include <cmath>

#include "models/architectures.h"
#include "models/experts.h"
#include "models/rope.h"

namespace gannet {
namespace {

// A head's key and value are both products of one latent, so the query is moved into the latent's
// space and the result out of it. A cached key is its rotated part, and then the latent.
class LatentAttention {
 public:
  explicit LatentAttention(Decoder& model)
      : model_(model),
        file_(model.file),
        heads_(file_.count("attention.head_count")),
        latent_size_(file_.count("attention.kv_lora_rank")),
        turned_(file_.count("rope.dimension_count")),
        key_size_(file_.count("attention.key_length_mla", {}, turned_ + 1)),
        rotation_(load_rotation(file_, {.pairs = Rotation::Pairs::Adjacent, .magnified = false},
                                turned_)) {}

  Value operator()(Value x, Layer layer) const {
    Graph& graph = model_.graph;
    const int size = turned_ + latent_size_;
    const Value query = model_.with_temperature(queries(x, layer));
    const Value both = model_.linear(x, layer / "attn_kv_a_mqa", size);
    const Value latent =
        model_.norm(Graph::slice(both, 0, latent_size_), layer / "attn_kv_a_norm", latent_size_);
    const Value key = graph.concat(Graph::slice(both, latent_size_, turned_), latent, 1);
    const Value turned_query = graph.rope(query, size, rotation_);
    const Value mixed =
        graph.attention(turned_query, graph.rope(key, size, rotation_), {},
                        {.head_size = size, .scale = scale(), .latent_size = latent_size_});
    const Value values =
        by_head(mixed, layer / "attn_v_b", latent_size_, file_.count("attention.value_length_mla"));
    return model_.linear(values, layer / "attn_output", model_.width);
  }

 private:
  // YaRN sharpens the scores, and not the rotated part alone.
  float scale() const {
    float sharpening = 1;
    if (file_.text("rope.scaling.type", "") == "yarn") {
      sharpening += file_.real("rope.scaling.yarn_log_multiplier", 0) *
                    std::log(std::max(file_.real("rope.scaling.factor", 1), 1.0f));
    }
    return sharpening * sharpening / std::sqrt(float(key_size_));
  }

  Value by_head(Value x, const std::string& name, int columns, int rows) const {
    return model_.expert_product(x, file_.add(file_.scaled_matrix(name, columns, rows, heads_)));
  }

  Value queries(Value x, Layer layer) const {
    Graph& graph = model_.graph;
    const bool is_low_rank = file_.has(layer / "attn_q_a.weight");
    if (is_low_rank) {
      x = model_.linear(x, layer / "attn_q_a", Loader::any);
      x = model_.norm(x, layer / "attn_q_a_norm", x.width);
    }
    const StoredMatrix stored = file_.scaled_matrix(layer / (is_low_rank ? "attn_q_b" : "attn_q"),
                                                    x.width, int64_t{heads_} * key_size_);
    const int plain_size = key_size_ - turned_;
    const Value plain = model_.linear(x, {stored.periodic_rows(0, plain_size, key_size_)});
    const Value turning = model_.linear(x, {stored.periodic_rows(plain_size, turned_, key_size_)});
    return graph.concat(turning, by_head(plain, layer / "attn_k_b", plain_size, latent_size_),
                        heads_);
  }

  Decoder& model_;
  Loader& file_;
  int heads_;
  int latent_size_;
  int turned_;
  int key_size_;  // Of a head, as it would be with no latent.
  Rotation rotation_;
};

}  // namespace

void build_deepseek2(Decoder& model) {
  Loader& file = model.file;
  if (file.has("blk.0.attn_kv_b.weight") && !file.has("blk.0.attn_k_b.weight")) {
    fail("attn_kv_b is not split for a latent cache: convert the model again with llama.cpp");
  }
  // Early files of GLM-4.7-Flash do not say that it scores by sigmoid. Its depth gives it away.
  const int blocks = file.count("block_count");
  const auto score =
      blocks == 47 || blocks == 48 ? Routing::Score::Sigmoid : Routing::Score::Softmax;
  const auto add_experts = [&](Value x, Value normed, Layer layer) {
    x = model.graph.add(x, experts(model, normed, layer, {.score = score, .normalize = false}));
    if (!file.has(layer / "ffn_up_shexp.weight")) return x;
    return model.graph.add(x, model.feed_forward(normed, layer, Activation::Silu, "_shexp"));
  };
  model.stack({.experts = add_experts, .may_have_head = true}, LatentAttention(model));
}

}  // namespace gannet
