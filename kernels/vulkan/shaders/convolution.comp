// Causal convolution. A thread takes one channel through a run of tokens; the grid is (channels,
// runs). Only the first run reaches back into the state, so it alone updates it.
#version 450
#include "prelude.glsl"
#include "convolution.glsl"

layout(push_constant) uniform Push { ConvolutionArguments args; };

const uint RUN = TAPS > CONVOLUTION_RUN ? TAPS : CONVOLUTION_RUN;

float input_at(uint token, uint channel) {
  float x = load_float(row_at(args.source, token, args.source_stride), channel);
  if (HAS_INPUT_GATE == 0) return x;
  return x * load_float(row_at(args.source_gate, token, args.source_gate_stride), channel);
}

void main() {
  uint channel = gl_GlobalInvocationID.x, first = gl_WorkGroupID.y * RUN;
  if (channel >= COLUMNS) return;
  uint position = load_word(args.step, 0);
  Floats state = Floats(args.state);

  float taps[TAPS], inputs[TAPS - 1 + RUN], gates[RUN];
  UNROLL for (uint j = 0; j < TAPS; ++j) taps[j] = load_float(args.taps, channel * TAPS + j);
  UNROLL for (uint t = 0; t < RUN; ++t) {
    uint token = min(first + t, args.tokens - 1);
    inputs[TAPS - 1 + t] = input_at(token, channel);
    gates[t] = 1;
    if (HAS_GATE != 0) {
      gates[t] = load_float(row_at(args.result_gate, token, args.result_gate_stride), channel);
    }
  }
  UNROLL for (uint back = 1; back < TAPS; ++back) {
    inputs[TAPS - 1 - back] = first == 0 ? state.at[ring_index(position, back, channel)]
                                         : input_at(first - back, channel);
  }

  UNROLL for (uint t = 0; t < RUN; ++t) {
    if (first + t >= args.tokens) continue;
    float sum = 0;
    UNROLL for (uint j = 0; j < TAPS; ++j) sum += taps[j] * inputs[t + j];
    Floats(row_at(args.result, first + t, args.result_stride)).at[channel] = gates[t] * activate(sum);
  }
  for (uint back = 0; first == 0 && back < min(TAPS, args.tokens); ++back) {
    uint last = args.tokens - 1;
    state.at[ring_index(position + last, back, channel)] = input_at(last - back, channel);
  }
}
