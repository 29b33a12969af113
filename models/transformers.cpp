// The architectures that mix tokens by attention alone.
#include "models/architectures.h"

namespace gannet {
namespace {

void build(Decoder& model, const AttentionStyle& style) {
  // Qwen's checkpoints name a window that they do not use, and that spans the context.
  Loader& file = model.file;
  const int window = file.count("attention.sliding_window", 0, 0);
  if (window != style.window && window < file.count("context_length")) {
    fail("attention.sliding_window is {}, and no key says which layers have that window", window);
  }
  model.stack({}, [&](Value x, Layer layer) { return model.attention(x, layer, style); });
}

}  // namespace

// Converters reorder Llama's query and key rows, so that a pair's values lie side by side.
void build_llama(Decoder& model) {
  build(model, {.pairs = Rotation::Pairs::Adjacent,
                .window = model.file.count("attention.sliding_window", 0, 0)});
}

void build_smollm3(Decoder& model) {
  build(model, {.pairs = Rotation::Pairs::Adjacent, .unrotated_period = 4});
}

void build_qwen2(Decoder& model) { build(model, {}); }
void build_qwen3(Decoder& model) { build(model, {.head_norms = true}); }

}  // namespace gannet
