// A mixture of experts: a router picks a few of many feed-forward blocks for each token.
#pragma once

#include "models/decoder.h"

namespace gannet {

struct ExpertStyle {
  Routing routing;  // Without its bias, which the file may have.
  Activation activation = Activation::Silu;
  Value router_input;  // If it is not the experts' own.
};

// The routing that a file's keys describe, with what holds where they are silent.
Routing keyed_routing(Loader& file, Routing::Score score, bool normalize);

bool has_experts(Decoder& model, Layer layer);
Value experts(Decoder& model, Value input, Layer layer, ExpertStyle style = {});

}  // namespace gannet
