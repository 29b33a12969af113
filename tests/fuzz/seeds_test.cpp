#include <gtest/gtest.h>

#include "tests/fuzz/targets.h"

namespace gannet::test {
namespace {

// A fuzzer whose seeds were all refused at their first byte would never find a fault.
TEST(FuzzTargets, AcceptTheirSeeds) {
  for (const FuzzTarget& target : fuzz_targets()) {
    const std::vector<std::string> seeds = target.seeds();
    EXPECT_FALSE(seeds.empty()) << target.name;
    for (size_t i = 0; i < seeds.size(); ++i) {
      EXPECT_NO_THROW(target.run(seeds[i])) << target.name << ", seed " << i;
    }
  }
}

}  // namespace
}  // namespace gannet::test
