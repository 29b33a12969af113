// The dialect's matrices as cooperative ones.
#define LeftMatrix coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_K, gl_MatrixUseA>
#define RightMatrix coopmat<float16_t, gl_ScopeSubgroup, MATRIX_K, MATRIX_N, gl_MatrixUseB>
#define SumMatrix coopmat<float, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define HalfSumMatrix \
  coopmat<float16_t, gl_ScopeSubgroup, MATRIX_M, MATRIX_N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

#define make_sums SumMatrix
#define multiply_add coopMatMulAdd
#define ELEMENTS(matrix) matrix.length()
#define ELEMENT(matrix, index) matrix[index]

#define FETCH_LEFT(matrix, address, first, pitch) \
  coopMatLoad(matrix, ConstWords4(address).at, first, pitch, BY_ROWS)
#define LOAD_LEFT(matrix, array, first, pitch) coopMatLoad(matrix, array, first, pitch, BY_ROWS)
#define LOAD_RIGHT LOAD_LEFT
#define LOAD_SUMS LOAD_LEFT
#define LOAD_RIGHT_COLUMNS(matrix, array, first, pitch) \
  coopMatLoad(matrix, array, first, pitch, BY_COLUMNS)
#define STORE_SUMS(matrix, array, first, pitch) coopMatStore(matrix, array, first, pitch, BY_ROWS)
#define STORE_HALVES(matrix, array, first, pitch) \
  coopMatStore(HalfSumMatrix(matrix), array, first, pitch, BY_ROWS)

uint rescale_halves(uint pair, float zero, float scale, float offset) {
  precise f16vec2 level = unpackFloat2x16(pair) - float16_t(zero);
  return packFloat2x16(fma(level, f16vec2(scale), f16vec2(offset)));
}
