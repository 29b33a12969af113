#include <gtest/gtest.h>

#include <array>
#include <numeric>

#include "kernels/operands.h"
#include "tests/models/hooked_device.h"

namespace gannet::test {
namespace {

// As describe() spells them.
constexpr std::array fusions = {"nothing", "+norm", "+residual", "+bias", "gated_linear",
                                ", ",      "+rope", "+gate",     "+conv", "+input_gate"};

void refuse(HookedDevice& device, const char* fusion) {
  device.accepts = [fusion](const Command& command) {
    return describe(command).find(fusion) == std::string::npos;
  };
}

TEST(Planner, MakesFiveCommandsALayer) {
  for (const std::string& architecture : plain_architectures) {
    Tiny tiny(architecture);
    EXPECT_EQ(tiny.plan(1, 1).size(), 5 * tiny.model->info().layers + 2) << architecture;
    EXPECT_EQ(tiny.plan(9, 2).size(), 5 * tiny.model->info().layers + 2) << architecture;
  }
}

TEST(Planner, ComputesOnlyTheRowsThatNeedLogitsAfterTheLastLookBack) {
  Tiny tiny("llama");
  std::vector<int> rows;
  for (const Command& command : tiny.plan(9, 2)) rows.push_back(outputs(command)[0].rows);
  EXPECT_EQ(rows, (std::vector{9, 9, 9, 9, 9, 9, 9, 9, 2, 2, 2, 2}));
  EXPECT_EQ(tiny.plan(9, 0).size(), 8);
}

TEST(Planner, ReusesMemory) {
  Tiny tiny("llama");
  Session session(*tiny.model, {});
  session.evaluate(tiny.first(100));
  // The most that is alive at once is 512 floats a token, out of the 1,536 that are written.
  EXPECT_LE(session.memory().activations, 100 * 700 * sizeof(float));
}

TEST(Planner, GivesTheSameAnswerWhicheverFusionsTheDeviceRefuses) {
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    const std::vector<float> unfused = logits_of(*tiny.model, tiny.first(7), {.fuse = false}, 3);
    for (const char* refused : fusions) {
      refuse(tiny.device, refused);
      EXPECT_EQ(logits_of(*tiny.model, tiny.first(7), {}, 3), unfused)
          << architecture << " without " << refused;
    }
  }
}

// With nothing reused, a float's offset names its value. The reusing plan must then find each input
// where it was put, even once the same command's outputs are written.
void expect_no_live_value_is_overwritten(const std::vector<Command>& reusing,
                                         const std::vector<Command>& keeping) {
  ASSERT_EQ(reusing.size(), keeping.size());
  std::map<const Buffer*, std::vector<size_t>> memory;
  const auto row_of = [&](const View& view, int row) {
    std::vector<size_t>& floats = memory[view.buffer];
    const size_t start = view.offset + size_t(row) * view.stride;
    floats.resize(std::max(floats.size(), start + view.width), SIZE_MAX);
    return std::span(floats).subspan(start, view.width);
  };
  const auto for_each_row = [&](const std::vector<View>& views, const std::vector<View>& names,
                                auto visit) {
    for (size_t i = 0; i < views.size(); ++i) {
      for (int row = 0; row < views[i].rows; ++row) {
        visit(row_of(views[i], row), names[i].offset + size_t(row) * names[i].stride);
      }
    }
  };
  for (size_t i = 0; i < reusing.size(); ++i) {
    for_each_row(outputs(reusing[i]), outputs(keeping[i]), [](std::span<size_t> row, size_t name) {
      std::iota(row.begin(), row.end(), name);
    });
    size_t lost = 0;
    for_each_row(inputs(reusing[i]), inputs(keeping[i]), [&](std::span<size_t> row, size_t name) {
      for (const size_t found : row) lost += found != name++;
    });
    ASSERT_EQ(lost, 0) << "command " << i << ", " << describe(reusing[i]);
  }
}

TEST(Planner, NeverOverwritesALiveValue) {
  Random random(1);
  for (const std::string& architecture : architectures) {
    Tiny tiny(architecture);
    tiny.device.on_run = [](Plan&, const Step&) { return true; };
    for (int round = 0; round < 8; ++round) {
      const int tokens = 1 + random.below(12), outputs = random.below(tokens + 1);
      const char* refused = fusions[random.below(int(fusions.size()))];
      const bool fuse = random.below(4) > 0;
      SCOPED_TRACE(fmt::format("{}, {} of {}, without {}", architecture, outputs, tokens,
                               fuse ? refused : "fusion"));
      refuse(tiny.device, refused);
      expect_no_live_value_is_overwritten(
          tiny.plan(tokens, outputs, {.fuse = fuse}),
          tiny.plan(tokens, outputs, {.fuse = fuse, .keep_activations = true}));
    }
  }
}

}  // namespace
}  // namespace gannet::test
