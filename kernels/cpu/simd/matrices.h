// Products of small bf16 matrices, on AMX's registers or on a plain twin of them.
//
// A token matrix has 16 tokens of 32 values. A weight matrix has a vector for
// each of those 16 pairs of columns, with a row's pair in each lane. Their product has a vector for
// each token.
#pragma once

#include "kernels/cpu/simd/vector.h"

namespace gannet::cpu::GANNET_ISA {

constexpr int matrix_tokens = 16;
constexpr int matrix_depth = 32;
using WeightMatrix = Words[matrix_depth / 2];

// Sums of T token matrices by two weight matrices. In memory, each token has its two vectors side
// by side.
template <int T>
class MatrixSums;

constexpr size_t sums_pitch = 2 * sizeof(Floats);

#ifdef GANNET_ISA_X86

// A thread may use the registers while one of these lives.
struct MatrixRegisters {
  MatrixRegisters() {
    struct alignas(64) Shapes {
      uint8_t palette = 1;
      uint8_t unused[15]{};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes shapes;
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  MatrixRegisters(const MatrixRegisters&) = delete;
  MatrixRegisters& operator=(const MatrixRegisters&) = delete;
  ~MatrixRegisters() { asm volatile("tilerelease"); }
};

// In assembly because GCC's intrinsics do not tell it that they touch memory. Registers 0 to 3 have
// the sums, 4 and 5 the tokens, and 6 and 7 the weights.
#define GANNET_LOAD_MATRIX(instruction, number, from, pitch) \
  asm volatile(instruction " (%0,%1), %%tmm" #number : : "r"(from), "r"(size_t{pitch}) : "memory")
#define GANNET_STORE_MATRIX(number, to) \
  asm volatile("tilestored %%tmm" #number ", (%0,%1)" : : "r"(to), "r"(sums_pitch) : "memory")

template <int T>
class MatrixSums {
 public:
  GANNET_INLINE void clear() {
    asm volatile("tilezero %tmm0; tilezero %tmm1; tilezero %tmm2; tilezero %tmm3");
  }
  GANNET_INLINE void read(const float* from) {
    GANNET_LOAD_MATRIX("tileloaddt1", 0, from, sums_pitch);
    GANNET_LOAD_MATRIX("tileloaddt1", 1, from + lanes, sums_pitch);
    if constexpr (T == 1) return;
    GANNET_LOAD_MATRIX("tileloaddt1", 2, from + second_at, sums_pitch);
    GANNET_LOAD_MATRIX("tileloaddt1", 3, from + second_at + lanes, sums_pitch);
  }
  GANNET_INLINE void write(float* to) const {
    GANNET_STORE_MATRIX(0, to);
    GANNET_STORE_MATRIX(1, to + lanes);
    if constexpr (T == 1) return;
    GANNET_STORE_MATRIX(2, to + second_at);
    GANNET_STORE_MATRIX(3, to + second_at + lanes);
  }

  // The tokens are `pitch` bytes apart. They pass by the first-level cache, which keeps the
  // weights.
  GANNET_INLINE void add(const std::byte* tokens, size_t pitch, const WeightMatrix (&weights)[2]) {
    GANNET_LOAD_MATRIX("tileloaddt1", 4, tokens, pitch);
    GANNET_LOAD_MATRIX("tileloadd", 6, weights[0], sizeof(Words));
    asm volatile("tdpbf16ps %tmm6, %tmm4, %tmm0");
    GANNET_LOAD_MATRIX("tileloadd", 7, weights[1], sizeof(Words));
    asm volatile("tdpbf16ps %tmm7, %tmm4, %tmm1");
    if constexpr (T == 1) return;
    GANNET_LOAD_MATRIX("tileloaddt1", 5, tokens + matrix_tokens * pitch, pitch);
    asm volatile("tdpbf16ps %tmm6, %tmm5, %tmm2; tdpbf16ps %tmm7, %tmm5, %tmm3");
  }

 private:
  static constexpr int second_at = matrix_tokens * 2 * lanes;
};

// Returns the operations done.
inline double multiply_matrix_registers(int rounds) {
  const MatrixRegisters registers;
  for (int round = 0; round < rounds; ++round) {
    asm volatile("tdpbf16ps %tmm6, %tmm4, %tmm0; tdpbf16ps %tmm7, %tmm4, %tmm1");
    asm volatile("tdpbf16ps %tmm6, %tmm5, %tmm2; tdpbf16ps %tmm7, %tmm5, %tmm3");
  }
  return 2.0 * 4 * matrix_tokens * matrix_depth * lanes * rounds;
}

#else

struct MatrixRegisters {};

template <int T>
class MatrixSums {
 public:
  void clear() { std::memset(sums_, 0, sizeof sums_); }
  void read(const float* from) { std::memcpy(sums_, from, sizeof sums_); }
  void write(float* to) const { std::memcpy(to, sums_, sizeof sums_); }

  void add(const std::byte* tokens, size_t pitch, const WeightMatrix (&weights)[2]) {
    for (int token = 0; token < T * matrix_tokens; ++token) {
      for (int pair = 0; pair < matrix_depth / 2; ++pair) {
        const Words values = Words{} + load<uint32_t>(tokens + token * pitch + 4 * pair);
        for (int p = 0; p < 2; ++p) {
          sums_[token][p] += Floats(values << 16) * Floats(weights[p][pair] << 16);
          sums_[token][p] += Floats(values & 0xffff0000) * Floats(weights[p][pair] & 0xffff0000);
        }
      }
    }
  }

 private:
  Floats sums_[T * matrix_tokens][2];
};

#endif

}  // namespace gannet::cpu::GANNET_ISA
