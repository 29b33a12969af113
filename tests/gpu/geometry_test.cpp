// Real models' shapes must fit every GPU, and most GPUs are not at hand to run them.
#include "kernels/gpu/geometry.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "kernels/base/arithmetic.h"
#include "kernels/gpu/launch.h"

namespace gannet::gpu {
namespace {

std::vector<Hardware> gpus() {
  std::vector<Hardware> all;
  for (const int subgroup : {1, 8, 16, 32, 64}) {
    for (const auto& [threads, kibibytes] : {std::pair{128, 16}, {256, 32}, {1024, 64}}) {
      Hardware gpu{.cores = threads / 16,
                   .subgroup = subgroup,
                   .width = subgroup == 1 ? 32 : subgroup,
                   .max_threads = threads,
                   .shared_bytes = (kibibytes << 10) - 64,
                   .subgroup_rows = threads == 256 ? 4 : 0};
      all.push_back(gpu);
      gpu.integer_dot = true;
      all.push_back(gpu);
      gpu.matrix = {subgroup <= 16 ? 8 : 16, 16, 16};
      if (subgroup > 1 && kibibytes >= 32) all.push_back(gpu);
    }
  }
  return all;
}

void expect_fit(const Hardware& gpu, int threads, int shared_bytes, const std::string& what) {
  SCOPED_TRACE(fmt::format("{} on subgroups of {}, {} threads, matrices of {}", what, gpu.subgroup,
                           gpu.max_threads, gpu.matrix.m));
  EXPECT_GT(threads, 0);
  EXPECT_LE(threads, gpu.max_threads);
  EXPECT_EQ(threads % gpu.subgroup, 0);
  EXPECT_LE(shared_bytes, gpu.shared_bytes);
}

TEST(Geometry, ProductsFitEveryGpu) {
  for (const Hardware& gpu : gpus()) {
    for (const Format format : {Format::F16, Format::Q4_0, Format::Q3_K, Format::Q6_K}) {
      for (const auto& [rows, columns] : {std::pair{248'320, 4096}, {5120, 17'408}, {32, 1024}}) {
        for (const int tokens : {1, 3, 8, 16, 512}) {
          const ProductShape shape{format, columns, {rows}, columns == 1024, tokens};
          const std::string what = fmt::format("{} x {} x {}", rows, columns, tokens);
          if (const auto g = gemv_geometry(gpu, shape, true)) {
            const int units = columns / (format == Format::F16 ? 8 : 32);
            const int sums =
                g->tile_tokens > 0 ? 0 : g->tile_rows * divide_up(units, g->order.chunk_units);
            const int squares = divide_up(columns / (gpu.subgroup > 1 ? 16 : 32), gpu.subgroup);
            const int tile_tokens = std::max(g->tile_tokens, 1);
            const int floats = 4 * g->shared_vectors + sums +
                               tile_tokens * (1 + (g->prepares_input ? squares : 0));
            expect_fit(gpu, g->threads, 4 * floats, "gemv " + what);
            const SumOrder alone =
                gemv_geometry(gpu, {format, columns, {rows}, shape.gated, 1}, true).value().order;
            EXPECT_EQ(g->order.chunk_units, alone.chunk_units);
            EXPECT_EQ(g->order.lanes, alone.lanes);
            EXPECT_LE(shape.row_tiles(g->tile_rows), most_groups_an_axis);
          } else {
            EXPECT_GT(tokens, small_step_rows);
            const GemmGeometry tiles = gemm_geometry(gpu, shape);
            expect_fit(gpu, tiles.threads, 16 * tiles.shared_vectors, "gemm " + what);
          }
        }
      }
    }
  }
}

TEST(Geometry, AttentionFitsEveryGpu) {
  Buffer keys(0);
  for (const Hardware& gpu : gpus()) {
    for (const int head : {64, 72, 128, 256, 512, 576}) {
      for (const int group : {1, 3, 8}) {
        for (const StepLimits limits : {StepLimits{1, 1, 1}, {1, 8, 1}, {1, 8, 128}}) {
          const Attention attention{.query = {.rows = 1, .width = 4 * group * head},
                                    .key = {&keys, 0, 1, 4 * head},
                                    .head_size = head,
                                    .latent_size = head == 576 ? 512 : 0};
          const std::string what = fmt::format("{} heads of {}", group, head);
          const AttendGeometry g = attend_geometry(gpu, attention, limits);
          const int sums = g.threads / gpu.subgroup * g.tile_heads * (head + 2);
          expect_fit(gpu, g.threads, 4 * (sums + (g.tile_heads + 2 * g.new_tokens) * head + 1),
                     "attend " + what);
          EXPECT_EQ(group % g.tile_heads, 0);

          const FlashGeometry flash = flash_geometry(gpu, attention, limits.pages > 1);
          expect_fit(gpu, flash.threads, 16 * flash.shared_vectors, "flash " + what);
          EXPECT_GE(flash.tile_positions, std::max(4, gpu.matrix.k));
        }
      }
    }
  }
}

TEST(Geometry, TheDeltaRuleFitsEveryGpu) {
  for (const Hardware& gpu : gpus()) {
    for (const int head : {32, 64, 128}) {
      for (const int tokens : {1, 16, 512}) {
        const DeltaGeometry g = delta_geometry(gpu, {.head_size = head}, {.segment_rows = tokens});
        const int floats = 4 * g.shared_vectors + g.tile_tokens * (g.tile_rows + 5);
        expect_fit(gpu, g.lanes * g.teams(), 4 * floats, fmt::format("{} x {}", head, tokens));
        EXPECT_LE(g.lanes, gpu.subgroup);
      }
    }
  }
}

TEST(Geometry, AFlatGridFoldsPastAnAxisLimit) {
  EXPECT_EQ(flat_grid(129, 128), (Grid{2, 1, 1}));
  EXPECT_EQ(flat_grid(size_t(65'535) * 128, 128), (Grid{65'535, 1, 1}));
  EXPECT_EQ(flat_grid(size_t(65'535) * 128 + 1, 128), (Grid{32'768, 2, 1}));
}

}  // namespace
}  // namespace gannet::gpu
