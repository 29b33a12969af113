// The architectures that mix tokens by attention alone.
#include "models/architectures.h"

namespace gannet {
namespace {

void build(Decoder& model, const AttentionStyle& style) {
  model.stack({}, [&](Value x, Layer layer) { return model.attention(x, layer, style); });
}

}  // namespace

// Converters reorder Llama's query and key rows, so that a pair's values lie side by side.
void build_llama(Decoder& model) { build(model, {.pairs = Rotation::Pairs::Adjacent}); }
void build_qwen2(Decoder& model) { build(model, {}); }
void build_qwen3(Decoder& model) { build(model, {.head_norms = true}); }

}  // namespace gannet
