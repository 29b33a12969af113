// The dialect's matrices as inline PTX.

bool subgroup_any(bool condition) {
  uint votes = condition;
  __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1; }"
                   : "+r"(votes));
  return votes != 0u;
}

uint rescale_halves(uint pair, float zero, float scale, float offset) {
  __asm__("{ sub.rn.f16x2 %0, %0, %1; fma.rn.f16x2 %0, %0, %2, %3; }"
          : "+r"(pair)
          : "r"(pack_halves(make_float2(zero))), "r"(pack_halves(make_float2(scale))),
            "r"(pack_halves(make_float2(offset))));
  return pair;
}

// A matrix is 16 by 16, in four squares of 8 by 8. Of each square, lane l holds two neighbours
// from column l % 4 * 2 of row l / 4. A right matrix's squares are transposed.
#define LeftMatrix uint4   // Down, then across.
#define RightMatrix uint4  // Down, then across.
STRUCT(SumMatrix) {
  float element[8];  // Down, then across.
};
#define WARP_LANE (THREAD % 32u)
#define ELEMENTS(matrix) 8
#define ELEMENT(matrix, index) (matrix).element[index]

// Where this lane's two elements of a square are, in steps of two. `pitch` is in those steps too.
uint pair_at(uint square, uint pitch) {
  return (square % 2u * 8u + WARP_LANE / 4u) * pitch + square / 2u * 4u + WARP_LANE % 4u;
}

SumMatrix make_sums(float value) {
  SumMatrix sums;
  UNROLL for (int e = 0; e < 8; ++e) sums.element[e] = value;
  return sums;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800  // Turing multiplies eight columns at a time.
#define MULTIPLY_EIGHT(e, top, bottom, column)                                                 \
  __asm__ volatile(                                                                            \
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "                                      \
      "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"                                    \
      : "+f"(sums.element[e]), "+f"(sums.element[e + 1]), "+f"(sums.element[e + 2]),           \
        "+f"(sums.element[e + 3])                                                              \
      : "r"(top), "r"(bottom), "r"(column))
#define MULTIPLY_HALF(e, upper, lower)      \
  MULTIPLY_EIGHT(e, left.x, left.y, upper); \
  MULTIPLY_EIGHT(e, left.z, left.w, lower)
#else
#define MULTIPLY_HALF(e, upper, lower)                                                         \
  __asm__ volatile(                                                                            \
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "                                     \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                        \
      : "+f"(sums.element[e]), "+f"(sums.element[e + 1]), "+f"(sums.element[e + 2]),           \
        "+f"(sums.element[e + 3])                                                              \
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(upper), "r"(lower))
#endif

SumMatrix multiply_add(LeftMatrix left, RightMatrix right, SumMatrix sums) {
  MULTIPLY_HALF(0, right.x, right.y);
  MULTIPLY_HALF(4, right.z, right.w);
  return sums;
}

// Lanes 8s to 8s + 7 each point at one row of square s.
#define SQUARE_LOADER(name, option)                                                            \
  uint4 name(__local uint4* row) {                                                             \
    uint a, b, c, d;                                                                           \
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4" option ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(shared_address(row))          \
                     : "memory");                                                              \
    return make_uint4(a, b, c, d);                                                                \
  }
SQUARE_LOADER(load_squares, "")
SQUARE_LOADER(load_transposed_squares, ".trans")

#define LOAD_LEFT(matrix, array, first, pitch) \
  matrix = load_squares(&array[(first) + WARP_LANE % 16u * (pitch) + WARP_LANE / 16u])
#define LOAD_RIGHT(matrix, array, first, pitch) \
  matrix = load_transposed_squares(&array[(first) + WARP_LANE % 16u * (pitch) + WARP_LANE / 16u])
#define LOAD_RIGHT_COLUMNS(matrix, array, first, pitch) \
  matrix = load_squares(                                \
      &array[(first) + (WARP_LANE / 16u * 8u + WARP_LANE % 8u) * (pitch) + WARP_LANE / 8u % 2u])

LeftMatrix fetch_left(Address from, uint pitch) {
  return make_uint4(load_word(from, pair_at(0u, 4u * pitch)),
                    load_word(from, pair_at(1u, 4u * pitch)),
                    load_word(from, pair_at(2u, 4u * pitch)),
                    load_word(from, pair_at(3u, 4u * pitch)));
}

SumMatrix load_sums(__local uint4* from, uint pitch) {
  SumMatrix sums;
  UNROLL for (uint s = 0u; s < 4u; ++s) {
    float2 pair = ((__local float2*)from)[pair_at(s, 2u * pitch)];
    sums.element[2u * s] = pair.x;
    sums.element[2u * s + 1u] = pair.y;
  }
  return sums;
}

void store_sums(SumMatrix sums, __local uint4* to, uint pitch, bool as_halves) {
  UNROLL for (uint s = 0u; s < 4u; ++s) {
    float2 pair = make_float2(sums.element[2u * s], sums.element[2u * s + 1u]);
    if (as_halves) ((__local uint*)to)[pair_at(s, 4u * pitch)] = pack_halves(pair);
    if (!as_halves) ((__local float2*)to)[pair_at(s, 2u * pitch)] = pair;
  }
}

#define FETCH_LEFT(matrix, address, first, pitch) \
  matrix = fetch_left(address + 16u * (first), pitch)
#define LOAD_SUMS(matrix, array, first, pitch) matrix = load_sums(&array[first], pitch)
#define STORE_SUMS(matrix, array, first, pitch) store_sums(matrix, &array[first], pitch, false)
#define STORE_HALVES(matrix, array, first, pitch) store_sums(matrix, &array[first], pitch, true)
