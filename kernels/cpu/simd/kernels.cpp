// The table of one instruction set's kernels.
#include <cassert>

#include "kernels/cpu/simd/attention.h"
#include "kernels/cpu/simd/lookup_formats.h"
#include "kernels/cpu/simd/recurrent.h"
#include "kernels/cpu/simd/scale_search.h"

#ifdef GANNET_MATRICES
#include "kernels/cpu/simd/matrix_gemm.h"
#else
#include "kernels/cpu/simd/gemm.h"
#include "kernels/cpu/simd/short_operands.h"
#endif

namespace gannet::cpu::GANNET_ISA {
namespace {

template <typename Block>
constexpr FormatKernels kernels_of(Format format) {
  return {format,
          sizeof(Block) / lanes * (256 / Block::block_size),
          input_form_of<Block, Kernel::Gemv>(),
          gemm_form_of<Block>,
          pack<Block>,
          decode_row<Block>,
          gemv<Block>,
          gemm<Block>};
}

constexpr FormatKernels formats[] = {
    kernels_of<F32>(Format::F32),         kernels_of<F16>(Format::F16),
    kernels_of<BF16>(Format::BF16),       kernels_of<Q1_0>(Format::Q1_0),
    kernels_of<Q2_0>(Format::Q2_0),       kernels_of<Q4_0>(Format::Q4_0),
    kernels_of<Q4_1>(Format::Q4_1),       kernels_of<Q5_0>(Format::Q5_0),
    kernels_of<Q5_1>(Format::Q5_1),       kernels_of<Q8_0>(Format::Q8_0),
    kernels_of<Q2_K>(Format::Q2_K),       kernels_of<Q3_K>(Format::Q3_K),
    kernels_of<Q4_K>(Format::Q4_K),       kernels_of<Q5_K>(Format::Q5_K),
    kernels_of<Q6_K>(Format::Q6_K),       kernels_of<IQ1_S>(Format::IQ1_S),
    kernels_of<IQ1_M>(Format::IQ1_M),     kernels_of<IQ2_XXS>(Format::IQ2_XXS),
    kernels_of<IQ2_XS>(Format::IQ2_XS),   kernels_of<IQ2_S>(Format::IQ2_S),
    kernels_of<IQ3_XXS>(Format::IQ3_XXS), kernels_of<IQ3_S>(Format::IQ3_S),
    kernels_of<IQ4_NL>(Format::IQ4_NL),   kernels_of<IQ4_XS>(Format::IQ4_XS),
    kernels_of<TQ1_0>(Format::TQ1_0),     kernels_of<TQ2_0>(Format::TQ2_0),
    kernels_of<MXFP4>(Format::MXFP4),     kernels_of<NVFP4>(Format::NVFP4),
    kernels_of<F8_E4M3>(Format::F8_E4M3),
};

const FormatKernels& find_kernels(Format format) {
  const FormatKernels* found = std::ranges::find(formats, format, &FormatKernels::format);
  assert(found != std::end(formats));
  return *found;
}

// Four streams at once draw a sixth more than one, on a Zen 3. Where prefetching makes four of one,
// that draws more still.
void read_memory(const std::byte* data, size_t bytes) {
  if constexpr (prefetch_step > cache_line) {
    for (const std::byte* end = data + bytes; data < end; data += prefetch_step) {
      prefetch_stream(data, prefetch_step);
      for (size_t i = 0; i < prefetch_step; i += cache_line) opaque(load<Words>(data + i));
    }
    return;
  }
  constexpr size_t streams = 4;
  const size_t length = bytes / streams;
  for (size_t i = 0; i < length; i += cache_line) {
    GANNET_UNROLL
    for (size_t stream = 0; stream < streams; ++stream) {
      const std::byte* line = data + stream * length + i;
      prefetch<stream_cache>(line + prefetch_distance / streams, cache_line);
      opaque(load<Words>(line));
    }
  }
}

double multiply_registers(int rounds) {
#if defined(GANNET_ISA_X86) && defined(GANNET_MATRICES)
  return multiply_matrix_registers(rounds / 16);
#endif
  constexpr int chains = 12;  // Enough to hide the latency, and few enough for AVX2's registers.
  const int8_t input[16] = {1, -2, 3, -4};
  Words weights = Words{} + 0x01020304;
  Dot<4> dots[chains] = {};
  for (int round = 0; round < rounds; ++round) {
    GANNET_UNROLL
    for (Dot<4>& dot : dots) {
      make_opaque(weights);
      dot.add(weights, input, 0);
    }
  }
  GANNET_UNROLL
  for (const Dot<4>& dot : dots) {
    auto total = Words(dot.total());
    make_opaque(total);
  }
  return 2.0 * sizeof(Words) * chains * rounds;
}

}  // namespace

extern const Kernels kernels;
constexpr Kernels kernels = {
    .lanes = lanes,
    .strip_rows = strip_rows,
    .tile_rows = gemm_rows,
    .tile_tokens = gemm_tokens,
    .task_tiles = most_task_tiles,
    .gemv_tokens = gemv_tokens,
    .format = find_kernels,
    .prepare_input = prepare_input,
    .normalize = normalize,
    .rotate = rotate,
    .add = add,
    .add_scaled = add_scaled,
    .scale = scale,
    .saturate = saturate,
    .gate = gate,
    .limited_gate = limited_gate,
    .hadamard = hadamard,
    .append = append,
    .attend = attend,
    .merge = merge,
    .convolve = convolve,
    .prepare_delta_head = prepare_delta_head,
    .run_delta_head = run_delta_head,
    .fit_blocks = fit_blocks,
    .read_memory = read_memory,
    .multiply_registers = multiply_registers,
};

}  // namespace gannet::cpu::GANNET_ISA
