#pragma once

#include "kernels/cpu/machine.h"
#include "kernels/device.h"

namespace gannet::cpu {

// Which kernel multiplies a step of so many tokens, and what it takes at a time.
struct Tiling {
  // In an expert product, a matrix meets only some of the tokens. Matrix units would wait for its
  // decoding unless those filled a tile.
  Tiling(const Kernels& kernels, int step_tokens, int usual_tokens)
      : is_gemv(step_tokens <= small_step_rows ||
                (kernels.task_tiles > 1 && usual_tokens < kernels.tile_tokens)),
        rows(is_gemv ? kernels.strip_rows : kernels.tile_rows),
        tokens(step_tokens == 1 ? 1
               : is_gemv        ? kernels.gemv_tokens
                                : kernels.tile_tokens) {}

  const InputForm& form(const FormatKernels& format) const {
    return is_gemv ? format.gemv_form : format.gemm_form;
  }

  bool is_gemv;
  int rows;  // Of the matrix.
  int tokens;
};

// A matrix, or a stack, that the kernels read as strips. It is either packed once, and padded to
// whole tiles, or left in the file and packed a few strips at a time on every use.
class CpuWeight : public Weight {
 public:
  CpuWeight(const HostMatrix& matrix, const Kernels& kernels);

  size_t packed_bytes() const;
  void pack(ThreadPool& pool, Arena& arena);

  // The scratch that the next two need for each tile, or less.
  size_t scratch_bytes() const { return packed_ ? 0 : tile_rows_ * packed_row_bytes_; }
  // A strip from `first_row` by an input prepared for gemv, or so many tiles by one prepared for
  // gemm.
  void multiply(int matrix, int first_row, int tiles, const PreparedInput& input, float* sums,
                const Epilogue& epilogue, std::byte* scratch) const;
  void decode_row(int row, std::byte* scratch, float* output) const;

  const FormatKernels& kernels;

 private:
  // Rows from `first_row`. It and `count` are multiples of a strip's rows.
  const std::byte* strips(int matrix, int first_row, int count, std::byte* scratch) const;
  void pack_rows(int matrix, int first_row, int count, std::byte* to) const;

  int strip_rows_;
  int tile_rows_;
  size_t file_stride_;
  size_t row_bytes_;
  size_t packed_row_bytes_;
  std::shared_ptr<const std::byte> file_;
  std::shared_ptr<const std::byte> packed_;
};

}  // namespace gannet::cpu
