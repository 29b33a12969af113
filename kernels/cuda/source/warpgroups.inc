// Hopper's matrix products by a warpgroup of four subgroups, which go on while its threads work.
//
// The left operand is 64 rows by 16, in registers: each subgroup has 16 rows, as a LeftMatrix. The
// right one is in panels of shared memory. A panel's line is 64 f16, or eight vectors, and vector v
// of line l is in place v ^ (l % 8). Panels start at multiples of 1,024 bytes.

uint panel_place(uint line, uint vector) { return vector ^ line % 8u; }

// Where a right operand starts, in vectors.
uint operand_at(const void* start) { return shared_address(start) >> 4 & 0x3FFFu; }

// Of each eight columns j, a lane has sums 4j and 4j + 1 from row LANE / 4 of its subgroup's rows,
// starting at column LANE % 4 * 2. Sums 4j + 2 and 4j + 3 are eight rows down.
template <uint columns>
struct WideSums {
  float element[columns / 2u];
};

// The instruction names each register of its sums. It is given 128, and ignores those it lacks.
#define SUMS_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define SUMS_32 SUMS_16 \
  ", %8, %9, %10, %11, %12, %13, %14, %15"
#define SUMS_64 SUMS_32 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_96 SUMS_64 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define SUMS_128 SUMS_96 \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SUMS_192 SUMS_128 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define SUMS_256 SUMS_192 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define FOUR_SUMS(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SIXTEEN_SUMS(i) FOUR_SUMS(i), FOUR_SUMS(i + 4), FOUR_SUMS(i + 8), FOUR_SUMS(i + 12)
#define MANY_SUMS(i) \
  SIXTEEN_SUMS(i), SIXTEEN_SUMS(i + 16), SIXTEEN_SUMS(i + 32), SIXTEEN_SUMS(i + 48)
#define START_PRODUCT(n)                                                                          \
  if constexpr (columns == n) {                                                                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32.f16.f16 {" SUMS_##n              \
                 "}, {%128, %129, %130, %131}, %132, %133, 1, 1, %134;"                           \
                 : MANY_SUMS(0), MANY_SUMS(64)                                                    \
                 : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "l"(descriptor),           \
                   "n"(int(adds)), "n"(int(panel_lines != 0u)));                                  \
  }

// Starts sums = left . right, plus the sums if `adds`. Without `panel_lines`, a line of `right` is
// a column, of which two vectors are read. With them it is a row, and goes on in the next panel,
// which is so many lines later.
template <bool adds, uint panel_lines = 0u, uint columns>
void start_product(WideSums<columns>& sums, LeftMatrix left, uint right) {
  // In vectors: the start, the step between panels, and that between eights of lines.
  unsigned long long descriptor =
      right + (max(panel_lines * 8u, 1u) << 16) | 64ull << 32 | 1ull << 62;
  float d[128] = {};
  UNROLL for (uint i = 0u; i < columns / 2u; ++i) d[i] = sums.element[i];
  START_PRODUCT(16) START_PRODUCT(32) START_PRODUCT(64) START_PRODUCT(96) START_PRODUCT(128)
  START_PRODUCT(192) START_PRODUCT(256)
  UNROLL for (uint i = 0u; i < columns / 2u; ++i) sums.element[i] = d[i];
}

// These keep the compiler from moving a register's use into the time when a product has it.
void pin(LeftMatrix& left) {
  asm volatile("" : "+r"(left.x), "+r"(left.y), "+r"(left.z), "+r"(left.w));
}
template <uint columns> void pin(WideSums<columns>& sums) {
  UNROLL for (uint i = 0u; i < columns / 2u; ++i) asm volatile("" : "+f"(sums.element[i]));
}

void begin_product_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
void end_product_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <uint pending> void await_product_batches() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}
