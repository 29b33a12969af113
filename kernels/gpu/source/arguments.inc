// Each kernel's arguments, for both C++ and the kernels: at most 128 bytes, which start with the
// stated number of addresses. `step` is the address of what step.inc reads, and `tokens` counts the
// rows of all its segments. Strides count floats.

// These are as in kernels/command.h.
FIXED MOST_DRAFTS = 15;
FIXED PAGE_POSITIONS = 256;
FIXED SHORTLIST_HANDS = 512;
FIXED SHORTLIST_PICKS = 4;

ARGUMENTS(GetRowsArguments, 3) {
  Address step;
  Address table;
  Address result;
  uint result_stride;
  uint first_row;  // `table` has only these rows, and other tokens are passed over.
  uint rows;
  uint tokens;
};

FIXED TYPE_F32 = 0;
FIXED TYPE_F16 = 1;
FIXED TYPE_I32 = 2;

ARGUMENTS(CopyArguments, 3) {
  Address first;
  Address second;
  Address result;
  uint extents[4];
  uint first_strides[4];  // These count elements.
  uint second_strides[4];
  uint result_strides[4];
  uint boundary;  // Along AXIS, where the second source starts.
};

// What the prepare_input kernel makes of a product's input.
FIXED MODE_FLOATS = 0;  // For gemv: f32.
FIXED MODE_BYTES = 1;   // For gemv and integer gemm: see quantize.inc.
FIXED MODE_HALVES = 2;  // For gemm: f16 in the order 0, 2, 1, 3.
FIXED MODE_PANELS = 3;  // For warpgroup_gemm, and made by prepare_panels.kernel.

ARGUMENTS(PrepareArguments, 3) {
  Address source;
  Address norm;
  Address prepared;
  uint source_stride;
  float epsilon;
};

// An expert product has at most two weights. The third address is then the route's experts, for
// gemv, or the lists that sort.kernel makes of them, for gemm.
ARGUMENTS(ProductArguments, 15) {
  Address source;  // Prepared, unless the kernel prepares it.
  Address extra;   // gemv: the norm's weights. gemm: the sums of each split.
  Address residual;
  Address weights[4];
  Address results[4];
  Address biases[4];
  float epsilon;
  uint tokens;
};

ARGUMENTS(RouteArguments, 4) {
  Address logits;
  Address bias;
  Address experts;
  Address weights;
  uint logits_stride;
  uint experts_stride;
  uint weights_stride;
  uint groups_used;
  float factor;
  float least_sum;  // 0 not to divide by the sum.
};

// A sorted tile is its expert, its number of entries, and room for TILE_TOKENS of them.
FIXED TILE_HEAD_WORDS = 2;

ARGUMENTS(SortArguments, 2) {
  Address experts;
  Address tiles;
  uint tokens;
};

ARGUMENTS(MixArguments, 4) {
  Address source;
  Address weights;
  Address residual;
  Address result;
  uint source_stride;
  uint weights_stride;
  uint result_stride;
};

FIXED MODE_ADD = 0;
FIXED MODE_GATE = 1;  // activation(left) * right
FIXED MODE_SCALE = 2;  // Of left.
FIXED MODE_SATURATE = 3;
FIXED MODE_LIMITED_GATE = 4;  // `factor` is the limit.
FIXED MODE_EXPERT_BIAS = 5;   // `right` has a run for each expert.

ARGUMENTS(ElementwiseArguments, 4) {
  Address left;
  Address right;
  Address result;
  Address experts;
  uint experts_stride;
  uint run;  // The columns that share a gate, or an expert.
  uint left_stride;
  uint right_stride;
  uint result_stride;
  uint width;
  float factor;
};

ARGUMENTS(TemperatureArguments, 3) {
  Address step;
  Address source;
  Address result;
  uint source_stride;
  uint result_stride;
  uint period;
  float growth;
};

FIXED MODE_FORWARD = 0;
FIXED MODE_INVERSE = 1;

ARGUMENTS(HadamardArguments, 3) {
  Address source;
  Address signs;
  Address result;
  uint source_stride;
  uint result_stride;
  uint sign_count;
  float factor;
};

ARGUMENTS(NormArguments, 5) {
  Address source;
  Address weights;
  Address gate;
  Address residual;
  Address result;
  uint source_stride;
  uint gate_stride;
  uint result_stride;
  uint runs;  // In a row.
  float epsilon;
  float factor;
};

ARGUMENTS(ShortlistArguments, 2) {
  Address source;
  Address result;
  uint source_stride;
  uint result_stride;
  uint width;
};

// What the heads kernel does with queries.
FIXED MODE_ROTATE = 0;  // Writes them to `result`; there are no keys or values.
FIXED MODE_APPEND = 1;  // Nothing.
FIXED MODE_FLASH = 2;   // Prepares them in `scratch` for the flash kernel.

ARGUMENTS(AttentionArguments, 13) {
  Address step;
  Address query;
  Address key;
  Address value;
  Address keys;
  Address values;
  Address query_norm;
  Address key_norm;
  Address frequencies;
  Address gate;  // Or the sinks: no command has both, and there is no room for another address.
  Address result;
  Address scratch;
  Address counters;
  float scale;  // Times log2(e).
  float query_epsilon;
  float key_epsilon;
  float magnitude;
  uint tokens;
  uint splits;  // Or, in flash attention that has none, the launch's first tile of queries.
};

ARGUMENTS(ConvolutionArguments, 7) {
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

ARGUMENTS(DeltaArguments, 12) {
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
