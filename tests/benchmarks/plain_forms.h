// The obvious kernels that opencl_techniques compares gannet's with. Each gives a row one
// workgroup.
#pragma once

namespace gannet::benchmark {

constexpr int plain_threads = 64;

// `table` is f32 rows, end to end.
constexpr const char* plain_get_rows = R"(
USE_ARGUMENTS(GetRowsArguments);
void run(Thread me) {
  Address row = row_at(args.table, load_word(args.step, 4u * GRID_X), COLUMNS);
  Address result = row_at(args.result, GRID_X, args.result_stride);
  for (uint i = THREAD; i < COLUMNS; i += THREADS) store_float(result, i, load_float(row, i));
}
ENTRY(WITH_NOTHING)
)";

// Of f32, joined along the first axis. The grid is the next two axes.
constexpr const char* plain_copy = R"(
USE_ARGUMENTS(CopyArguments);
#define START(strides) (GRID_X * args.strides[1] + GRID_Y * args.strides[2])
void run(Thread me) {
  for (uint i = THREAD; i < args.extents[0]; i += THREADS) {
    float value = i < args.boundary ? load_float(args.first, START(first_strides) + i)
                                    : load_float(args.second, START(second_strides) + i - args.boundary);
    store_float(args.result, START(result_strides) + i, value);
  }
}
ENTRY(WITH_NOTHING)
)";

// The weights are GGUF's blocks of 210 bytes, read a byte at a time.
constexpr const char* plain_q6_k_gemv = R"(
USE_ARGUMENTS(ProductArguments);
SHARED { float sums[THREADS]; } NAMED(group);
void run(Thread me) {
  uint row = GRID_Y * GRID_WIDTH + GRID_X;
  float sum = 0.0f;
  for (uint column = THREAD; row < ROWS_0 && column < COLUMNS; column += THREADS) {
    Address block = args.weights[0] + (to_size(row) * (COLUMNS / 256u) + column / 256u) * 210u;
    uint i = column % 256u;
    uint low = (uchar)block[i / 128u * 64u + i % 64u] >> (i % 128u / 64u * 4u) & 15u;
    uint top = (uchar)block[128u + i / 128u * 32u + i % 32u] >> (i % 128u / 32u * 2u) & 3u;
    float scale = low_half(load_short(block, 104u)) * to_float(block[192u + i / 16u]);
    sum += scale * (to_float(low + 16u * top) - 32.0f) * load_float(args.source, column);
  }
  group.sums[THREAD] = sum;
  for (uint reach = THREADS / 2u; reach > 0u; reach /= 2u) {
    group_sync();
    if (THREAD < reach) group.sums[THREAD] += group.sums[THREAD + reach];
  }
  if (THREAD == 0u && row < ROWS_0) store_float(args.results[0], row, group.sums[0]);
}
ENTRY(WITH_SHARED)
)";

// Not a technique but the ceiling: reads `width` vectors, and almost never writes.
constexpr const char* read_everything = R"(
USE_ARGUMENTS(ElementwiseArguments);
void run(Thread me) {
  uint4 all = make_uint4(0u);
  UNROLL for (uint i = 0u; i < CHUNK_UNITS; ++i) {
    uint index = ((GRID_Y * GRID_WIDTH + GRID_X) * CHUNK_UNITS + i) * THREADS + THREAD;
    all ^= load_words4(args.left, umin(index, args.width - 1u));
  }
  if ((all.x ^ all.y ^ all.z ^ all.w) == 0x12345678u) store_word(args.result, 0u, 1u);
}
ENTRY(WITH_NOTHING)
)";

}  // namespace gannet::benchmark
