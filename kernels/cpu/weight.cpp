#include "kernels/cpu/weight.h"

#include <algorithm>

#include "kernels/base/arithmetic.h"

namespace gannet::cpu {

CpuWeight::CpuWeight(const HostMatrix& matrix, const Kernels& kernels)
    : Weight(matrix),
      kernels(kernels.format(matrix.format)),
      strip_rows_(kernels.strip_rows),
      tile_rows_(kernels.tile_rows),
      file_stride_(matrix.stride),
      row_bytes_(info(format).row_bytes(columns)),
      packed_row_bytes_(columns * this->kernels.bytes_per_256 / 256),
      file_(matrix.owner, matrix.data.data()) {}

size_t CpuWeight::packed_bytes() const {
  return packed_row_bytes_ * round_up(rows, tile_rows_) * count;
}

void CpuWeight::pack(ThreadPool& pool, Arena& arena) {
  const int tiles = divide_up(rows, tile_rows_);
  const size_t tile_bytes = tile_rows_ * packed_row_bytes_;
  const std::shared_ptr<std::byte> packed = arena.allocate(packed_bytes());
  pool.for_each(tiles * count, nullptr, [&](int tile, int /*thread*/) {
    pack_rows(tile / tiles, tile % tiles * tile_rows_, tile_rows_,
              packed.get() + tile * tile_bytes);
  });
  packed_ = packed;
  file_.reset();
}

void CpuWeight::pack_rows(int matrix, int first_row, int count, std::byte* to) const {
  for (int done = 0; done < count; done += strip_rows_) {
    const int row = std::min(first_row + done, rows - 1);
    kernels.pack(file_.get() + matrix * file_stride_ + row * row_bytes_, rows - row, columns,
                 to + done * packed_row_bytes_);
  }
}

const std::byte* CpuWeight::strips(int matrix, int first_row, int count, std::byte* scratch) const {
  const size_t rows_before = size_t(matrix) * round_up(rows, tile_rows_) + first_row;
  if (packed_) return packed_.get() + rows_before * packed_row_bytes_;
  pack_rows(matrix, first_row, count, scratch);
  return scratch;
}

void CpuWeight::multiply(int matrix, int first_row, int tiles, const PreparedInput& input,
                         float* sums, const Epilogue& epilogue, std::byte* scratch) const {
  if (input.for_gemv) {
    kernels.gemv(strips(matrix, first_row, strip_rows_, scratch), columns, input, sums, epilogue);
  } else {
    kernels.gemm(strips(matrix, first_row, tiles * tile_rows_, scratch), tiles, columns, input,
                 sums, epilogue);
  }
}

void CpuWeight::decode_row(int row, std::byte* scratch, float* output) const {
  const int place = packed_ ? row % strip_rows_ : 0;
  if (!packed_) kernels.pack(file_.get() + row * row_bytes_, 1, columns, scratch);
  kernels.decode_row(packed_ ? strips(0, row - place, strip_rows_, nullptr) : scratch, place,
                     columns, output);
}

}  // namespace gannet::cpu
