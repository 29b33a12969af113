// gpt-oss: experts with biases and a limited gate, and attention with sinks, which has a short
// window in every other layer.
#include "models/architectures.h"
#include "models/experts.h"

namespace gannet {

void build_gpt_oss(Decoder& model) {
  Loader& file = model.file;
  const int window = file.count("attention.sliding_window");
  if (const float base = file.real("rope.freq_base", 10000);
      file.real("rope.freq_base_swa", base) != base) {
    fail("rope.freq_base_swa is not rope.freq_base, and gannet rotates all layers alike");
  }
  const auto add_experts = [&](Value x, Value normed, Layer layer) {
    return model.graph.add(x, experts(model, normed, layer, {.limit = 7}));
  };
  model.stack(
      {.feed_forward_norm = "post_attention_norm", .experts = add_experts},
      [&](Value x, Layer layer) {
        return model.attention(
            x, layer,
            {.window = model.slides(layer, 2) ? window : 0, .forgets = true, .has_sinks = true});
      });
}

}  // namespace gannet
