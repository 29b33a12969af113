// Every rank runs each test, on a file of its own.
#include <algorithm>

#include "engine/placement/fit.h"
#include "engine/ranks/job.h"
#include "kernels/devices.h"
#include "tests/support/head_drafts.h"

namespace gannet::test {
namespace {

class Ranks : public testing::TestWithParam<std::string> {};

TEST_P(Ranks, GiveOneDevicesLogits) {
  ranks::Channel* job = ranks::job();
  ASSERT_NE(job, nullptr) << "run this under mpirun";
  const bool has_head = std::ranges::count(head_architectures, GetParam()) > 0;
  const ModelFile file({.architecture = GetParam(), .format = Format::Q4_0, .has_head = has_head});
  Blueprint blueprint =
      has_head && job->rank() == 0 ? file.blueprint_with_head() : read_blueprint(file.file());
  const auto own = open_device("CPU", {.threads = 1});
  if (job->rank() != 0) {
    EXPECT_TRUE(ranks::lend_device(*job, *own, blueprint));
    return;
  }

  std::vector<std::unique_ptr<Device>> borrowed;
  DeviceChoice choice{{own.get()}, job->size()};
  for (int rank = 1; rank < job->size(); ++rank) {
    choice.devices.push_back(
        borrowed.emplace_back(borrow_device(*job, rank, blueprint.info)).get());
  }
  const Placement placement = fit(blueprint, choice, {}, {}).placement;
  EXPECT_NE(placement.layers.back(), 0);
  const Model model(std::move(blueprint), choice.devices, placement);
  const auto whole = file.load(*own);
  EXPECT_EQ(converse(model), converse(*whole));
  const std::vector<Token> prompt =
      some_tokens(128);  // Its last batch is halved, and has over 16 outputs in each half.
  EXPECT_EQ(logits_of(model, prompt, {.batch = 64}, 56),
            logits_of(*whole, prompt, {.batch = 64}, 56));
  if (!has_head) return;
  EXPECT_EQ(converse_with_head(model), converse_with_head(*file.load_with_head(*own)));
}

INSTANTIATE_TEST_SUITE_P(Each, Ranks,
                         testing::Values("qwen3", "qwen35", "lfm2moe", "gemma4_moe", "deepseek2"));

}  // namespace
}  // namespace gannet::test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  gannet::ranks::end_job();
  return status;
}
