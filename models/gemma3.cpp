// Gemma 3: five layers with a sliding window, then one that sees everything, with a norm on both
// sides of every block.
#include <cmath>

#include "models/architectures.h"

namespace gannet {

void build_gemma3(Decoder& model) {
  Loader& file = model.file;
  const int window = file.count("attention.sliding_window", 0, 0);
  for (const char* key : {"rope.freq_base", "rope.scaling.type", "rope.scaling.factor"}) {
    file.pass_over_key(key);  // The first global layer reads these, but there may be none.
  }
  // The 27B model scales its scores as if its heads shared out the width. No key says so.
  std::optional<float> scale;
  if (file.layers() == 62) {
    scale = std::sqrt(float(file.count("attention.head_count")) / float(model.width));
  }
  const auto attention = [&](Value x, Layer layer) {
    const bool slides = model.slides(layer, 6) && window > 0;
    return model.attention(x, layer,
                           {.rope = {.sliding = slides},
                            .head_norms = true,
                            .window = slides ? window : 0,
                            .forgets = true,
                            .scale = scale});
  };
  model.stack({.activation = Activation::Gelu,
               .embedding_scale = std::sqrt(float(model.width)),
               .norms_results = true},
              attention);
  model.cap_logits();
}

}  // namespace gannet
