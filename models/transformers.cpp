// The architectures that mix tokens by attention alone.
#include "models/architectures.h"

namespace gannet {
namespace {

void build(Decoder& model, const AttentionStyle& style) {
  // Qwen's checkpoints name a window that they do not use, and that spans the context.
  Loader& file = model.file;
  const int window = file.count("attention.sliding_window", 0, 0);
  if (window != style.window && window < original_context(file)) {
    fail("attention.sliding_window is {}, and no key says which layers have that window", window);
  }
  model.stack({}, [&](Value x, Layer layer) { return model.attention(x, layer, style); });
}

// Converters reorder Llama's query and key rows, so that a pair's values lie side by side.
constexpr RopeStyle adjacent{.pairs = Rotation::Pairs::Adjacent};

}  // namespace

void build_llama(Decoder& model) {
  build(model, {.rope = adjacent, .window = model.file.count("attention.sliding_window", 0, 0)});
}

void build_mistral3(Decoder& model) { build(model, {.rope = adjacent, .has_temperature = true}); }

void build_smollm3(Decoder& model) {
  model.stack({}, [&](Value x, Layer layer) {
    return model.attention(x, layer, {.rope = adjacent, .rotates = (layer.index + 1) % 4 != 0});
  });
}

void build_qwen2(Decoder& model) { build(model, {}); }
void build_qwen3(Decoder& model) { build(model, {.head_norms = true}); }

}  // namespace gannet
