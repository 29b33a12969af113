// A mixture of experts: a router picks a few of many feed-forward blocks for each token.
#pragma once

#include "models/decoder.h"

namespace gannet {

struct ExpertStyle {
  // These two hold where the file's keys are silent.
  Routing::Score score = Routing::Score::Softmax;
  bool normalize = true;
  Activation activation = Activation::Silu;
  float limit = 0;     // See Gate.
  Value router_input;  // If it is not the experts' own.
};

bool has_experts(Decoder& model, Layer layer);
Value experts(Decoder& model, Value input, Layer layer, const ExpertStyle& style = {});

}  // namespace gannet
