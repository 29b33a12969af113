// What each instruction set provides. A kernel does one task on one thread; sharing out the tasks
// is the business of the files beside this one, and the kernels themselves are in simd/.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/command.h"
#include "kernels/formats/grid.h"

namespace gannet::cpu {

// A View, resolved. `data` is null for an absent operand.
struct Rows {
  float* data = nullptr;
  size_t stride = 0;

  [[gnu::always_inline]] float* operator[](int row) const { return data + row * stride; }
  [[gnu::always_inline]] explicit operator bool() const { return data != nullptr; }
  [[gnu::always_inline]] Rows from(int row, int column) const {
    return {data != nullptr ? (*this)[row] + column : nullptr, stride};
  }
};

// A Norm, resolved. `weight` is null for none.
struct NormWeights {
  const float* weight = nullptr;
  int size = 0;
  float epsilon = 0;
};

// A Rotation, worked out for one step. A token's row holds a cosine for each of the `size` values
// that turn, then a signed sine for each. `angles` is absent for no rotation.
struct Angles {
  Rows angles;
  int size = 0;
  bool adjacent = false;
};

// The form in which a format's products want their input. It is cut into slabs of columns, and a
// slab of all tokens comes before the next slab.
struct InputForm {
  // Makes one token's slab from slab_columns values, which it may change.
  void (*encode)(float* values, std::byte* slab) = nullptr;
  int slab_columns = 0;
  int slab_bytes = 0;

  bool operator==(const InputForm&) const = default;
};

struct PreparedInput {
  std::byte* data = nullptr;  // At the first token.
  int tokens = 0;
  size_t slab_stride = 0;  // In bytes.
  bool for_gemv = false;
};

// Where a product's sums go. Every member starts at the first token and matrix row of the task.
struct Epilogue {
  Rows output;  // If absent, the sums stay where they are.
  int width = 0;
  const float* bias = nullptr;
  Rows residual;
  Rows gate;  // The sums are multiplied by activation(gate).
  Activation activation = Activation::Identity;
  float scale = 1;  // Of the sums, before all else.
  float gate_scale = 1;
};

// A packed matrix is a series of strips, each of `strip_rows` rows.
struct FormatKernels {
  Format format = Format::F32;
  size_t bytes_per_256 = 0;  // Of so many weights, packed.
  InputForm gemv_form, gemm_form;
  // Makes one strip from `count` rows; the last of them fills the rest.
  void (*pack)(const std::byte* rows, int count, int columns, std::byte* strip) = nullptr;
  void (*decode_row)(const std::byte* strip, int row, int columns, float* output) = nullptr;
  // One strip by the tokens of a small step. `sums` takes strip_rows values a token.
  void (*gemv)(const std::byte* strip, int columns, const PreparedInput& input, float* sums,
               const Epilogue& epilogue) = nullptr;
  // The strips of some tiles by many tokens. `sums` takes tile_rows values a token, padding
  // included, and then the next tile's. A gate is laid out likewise.
  void (*gemm)(const std::byte* strips, int tiles, int columns, const PreparedInput& input,
               float* sums, const Epilogue& epilogue) = nullptr;
};

// Keys or values. For each page, and each head in turn, there are chunks of `chunk` positions.
struct CachePlane {
  static constexpr int chunk = 64;
  std::byte* data = nullptr;
  Format format = Format::F16;
  size_t chunk_bytes = 0;
};

// This job and those below are for one segment: their rows start at its first.
struct AttentionJob {
  Rows query, key, value, gate, output;
  CachePlane keys, values;  // A latent cache has no values.
  NormWeights query_norm, key_norm;
  Angles rotation;
  int head_size = 0;
  int value_size = 0;
  int kv_heads = 0;
  int group = 0;  // Query heads for each KV head.
  int window = 0;
  float scale = 1;
  const float* sinks = nullptr;
  int position = 0;
  const int32_t* pages = nullptr;
};

// The queries of one KV head, for some tokens, against some positions.
struct AttentionTask {
  static constexpr int max_head_size = Attention::max_head_size;
  // A query's result so far: the weighted values, the highest score and the sum of the weights.
  static constexpr int partial_floats = max_head_size + 16;
  // Scratch floats: so many for each query, and so many besides.
  static constexpr int query_floats = 2 * max_head_size + CachePlane::chunk + 32;
  static constexpr int fixed_floats = (2 * CachePlane::chunk + 1) * max_head_size;

  int kv_head = 0;
  int first_token = 0;
  int tokens = 0;
  int first_position = 0;
  int end_position = 0;
  float* partial = nullptr;  // If set, each query's result goes here in place of the output.
};

// The taps are, for each vector's worth of channels, `length` runs of them.
struct ConvolutionJob {
  Rows input, input_gate, output_gate;
  const float* taps = nullptr;  // Null for no convolution.
  Rows ring;
  int ring_rows = 0;
  int length = 0;
  Activation activation = Activation::Identity;
  int position = 0;
  int tokens = 0;
};

struct DeltaJob {
  static constexpr int most_band_floats = 128 * 32;  // See simd/recurrent.h.

  ConvolutionJob qkv;
  Rows alpha, beta, gate, output;
  const float* decay = nullptr;
  const float* alpha_bias = nullptr;
  float* matrices = nullptr;
  Rows log;  // `most_drafts` rows for each value head. Each is a key, a change and a decay.
  float* heads = nullptr;  // Scratch: for each head of `qkv`, head_size values of every token.
  NormWeights norm;
  int key_heads = 0;
  int values_a_key = 1;  // So many value heads in a row share a key head.
  int head_size = 0;
  float epsilon = 0;
  int drafts = 0;
  int replay = 0;
};

struct Kernels {
  int lanes;        // Floats in a vector.
  int strip_rows;   // Matrix rows that gemv takes at once.
  int tile_rows;    // Likewise for gemm; whole strips.
  int tile_tokens;  // Tokens that gemm takes at once. Its input is padded to a multiple.
  int task_tiles;   // The most that one call of gemm takes.
  int gemv_tokens;  // Likewise for gemv, if it has more than one.

  const FormatKernels& (*format)(Format format);
  // Prepares one tile, of `places` tokens. If there are fewer, the last fills the rest.
  void (*prepare_input)(Rows input, int columns, const NormWeights& norm, const InputForm& form,
                        const PreparedInput& to, int places);

  void (*normalize)(const float* input, const NormWeights& norm, float* output);
  void (*rotate)(const Angles& rotation, int token, float* head);
  void (*add)(const float* left, const float* right, int count, float* output);
  void (*add_scaled)(const float* input, float factor, int count, float* sums);
  void (*scale)(const float* input, float factor, int count, float* output);
  void (*saturate)(const float* input, float limit, int count, float* output);
  void (*gate)(const float* gate, Activation activation, const float* input, int count,
               float* output);
  void (*limited_gate)(const float* gate, float limit, const float* input, int count,
                       float* output);
  // Of each block, in place and not normalized. `size` is a multiple of 32.
  void (*hadamard)(float* values, int size, int block_size);

  void (*append)(const AttentionJob& job, int kv_head, int first_token, int tokens);
  void (*attend)(const AttentionJob& job, const AttentionTask& task, float* scratch);
  // Joins the partial results of one token's heads that read `kv_head`. A span has one for each
  // head, side by side, and the next span's are `span_stride` floats further.
  void (*merge)(const AttentionJob& job, int token, int kv_head, const float* partials, int spans,
                size_t span_stride);

  // `output` starts at `first_channel`, which is a multiple of `lanes`.
  void (*convolve)(const ConvolutionJob& job, int first_channel, int channels, Rows output);
  void (*prepare_delta_head)(const DeltaJob& job, int qkv_head);
  // `scratch` takes DeltaJob::most_band_floats, and two floats a token.
  void (*run_delta_head)(const DeltaJob& job, int value_head, float* scratch);

  // Finds the scales and codes that stand for `count` blocks of values with the least error.
  // `importance` weighs each value's squared error, and is positive. Every set finds the same.
  void (*fit_blocks)(const Grid& grid, const float* values, const float* importance, int count,
                     FittedBlock* blocks);

  // For measuring the machine: these do nothing of use, as fast as they can.
  void (*read_memory)(const std::byte* data, size_t bytes);
  double (*multiply_registers)(int rounds);  // Returns the operations done.
};

}  // namespace gannet::cpu
