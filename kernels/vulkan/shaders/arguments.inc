// Each kernel's push constants, for both C++ and GLSL: at most 128 bytes, addresses first. `step`
// is the address of the step's position, which its tokens follow. Strides count floats.

struct GetRowsArguments {
  Address step;
  Address table;
  Address result;
  uint result_stride;
};

// What the stage kernel makes of a product's input.
const uint MODE_FLOATS = 0;  // For gemv: f32.
const uint MODE_BYTES = 1;   // For gemv and integer gemm: see quantize.glsl.
const uint MODE_HALVES = 2;  // For gemm: f16 in the order 0, 2, 1, 3, then an f32 scale a token.

struct StageArguments {
  Address source;
  Address norm;
  Address staged;
  uint source_stride;
  float epsilon;
};

struct ProductArguments {
  Address source;  // Staged, unless the kernel stages it.
  Address extra;   // gemv: the norm's weights. gemm: the sums of each split.
  Address residual;
  Address weights[4];
  Address results[4];
  Address biases[4];
  float epsilon;
  uint tokens;
};

const uint MODE_ADD = 0;
const uint MODE_GATE = 1;  // activation(left) * right

struct ElementwiseArguments {
  Address left;
  Address right;
  Address result;
  uint left_stride;
  uint right_stride;
  uint result_stride;
  uint width;
};

struct NormArguments {
  Address source;
  Address weights;
  Address gate;
  Address result;
  uint source_stride;
  uint gate_stride;
  uint result_stride;
  uint runs;  // In a row.
  float epsilon;
};

// What the heads kernel does with queries.
const uint MODE_ROTATE = 0;  // Writes them to `result`; there are no keys or values.
const uint MODE_APPEND = 1;  // Nothing.
const uint MODE_FLASH = 2;   // Stages them in `scratch` for the flash kernel.

struct AttentionArguments {
  Address step;
  Address query;
  Address key;
  Address value;
  Address keys;
  Address values;
  Address query_norm;
  Address key_norm;
  Address frequencies;
  Address gate;
  Address result;
  Address scratch;
  Address counters;
  float scale;  // Times log2(e).
  float query_epsilon;
  float key_epsilon;
  float magnitude;
  uint tokens;
};

const uint CONVOLUTION_RUN = 8;  // Tokens a thread, or the taps if they are more.

struct ConvolutionArguments {
  Address step;
  Address source;
  Address source_gate;
  Address taps;
  Address state;
  Address result_gate;
  Address result;
  uint source_stride;
  uint source_gate_stride;
  uint result_gate_stride;
  uint result_stride;
  uint tokens;
};

struct DeltaArguments {
  Address step;
  Address qkv;
  Address alpha;
  Address beta;
  Address decay;
  Address alpha_bias;
  Address state;
  Address taps;
  Address convolution_state;
  Address norm;
  Address gate;
  Address result;
  uint qkv_stride;
  uint alpha_stride;
  uint beta_stride;
  uint result_stride;
  uint tokens;
  float epsilon;
  float norm_epsilon;
};
