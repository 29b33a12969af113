#include <gmock/gmock.h>

#include "kernels/cpu/isa.h"
#include "kernels/cpu/limits.h"
#include "kernels/platform/pages.h"
#include "kernels/platform/processor.h"
#include "tests/support/files.h"

namespace gannet::cpu {
namespace {

using testing::HasSubstr;

TEST(Processor, BadRequestsAreErrors) {
  EXPECT_THAT(test::error_of([] { choose_isa("mmx"); }),
              testing::AllOf(HasSubstr("no instruction set mmx"), HasSubstr("portable")));
  EXPECT_THAT(test::error_of([] { choose_threads(1 << 20); }), HasSubstr("1048576 threads"));
  EXPECT_THAT(test::error_of([] { allocate_pages(size_t{1} << 60); }),
              HasSubstr("not enough memory"));
}

TEST(Limits, AreMeasured) {
  const CpuLimits limits = measure_cpu_limits({.threads = 1});
  // A loop that the compiler had removed would pass any real core by far.
  EXPECT_THAT(limits.bytes_per_second, testing::AllOf(testing::Gt(0), testing::Lt(1e12)));
  EXPECT_THAT(limits.operations_per_second, testing::AllOf(testing::Gt(0), testing::Lt(1e13)));
}

}  // namespace
}  // namespace gannet::cpu
