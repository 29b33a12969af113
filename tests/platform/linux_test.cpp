#ifdef __linux__
#include <gtest/gtest.h>
#include <sched.h>

#include <map>
#include <thread>

#include "kernels/platform/linux/cgroup.h"
#include "kernels/platform/processor.h"
#include "kernels/platform/system.h"
#include "tests/support/files.h"

namespace gannet {
namespace {

std::optional<int> quota_of(std::string_view membership,
                            const std::map<std::string, std::string>& files) {
  const test::TempFolder root;
  test::write_file(root / "proc/self/cgroup", membership);
  for (const auto& [name, content] : files)
    test::write_file(root / "sys/fs/cgroup" / name, content);
  return cgroup_processors(root.path());
}

TEST(Cgroup, TheTightestMemoryLimitCounts) {
  const test::TempFolder root;
  test::write_file(root / "proc/self/cgroup", "0::/a/b\n");
  test::write_file(root / "sys/fs/cgroup/a/b/memory.max", "max\n");
  EXPECT_EQ(cgroup_memory_bytes(root.path()), std::nullopt);
  test::write_file(root / "sys/fs/cgroup/a/memory.max", "8589934592\n");
  EXPECT_EQ(cgroup_memory_bytes(root.path()), size_t{8} << 30);
}

TEST(Cgroup, TheTightestQuotaOnThePathCounts) {
  EXPECT_EQ(quota_of("0::/\n", {}), std::nullopt);
  EXPECT_EQ(quota_of("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota_of("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(quota_of("0::/a/b\n", {{"a/cpu.max", "300000 100000\n"},
                                   {"a/b/cpu.max", "800000 100000\n"},
                                   {"c/cpu.max", "100000 100000\n"}}),
            3);
}

TEST(Cgroup, ReadsVersionOne) {
  const auto with_quota = [](const char* quota) {
    return quota_of(
        "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n",
        {{"cpu,cpuacct/cpu.cfs_quota_us", quota}, {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(with_quota("400000\n"), 4);
  EXPECT_EQ(with_quota("-1\n"), std::nullopt);
}

TEST(Processor, TheDefaultThreadCountFollowsAffinity) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(choose_threads(0), 1);
    EXPECT_EQ(choose_threads(7), 7);
  }).join();
}

TEST(AskApart, LeavesThisProcessAsItWasAndSurvivesACrash) {
  bool was_asked = false;
  EXPECT_TRUE(ask_apart([&] { return was_asked = true; }));
  EXPECT_FALSE(was_asked);
  EXPECT_FALSE(ask_apart([] { return false; }));
  EXPECT_FALSE(ask_apart([] { return raise(SIGKILL) != -2; }));
}

}  // namespace
}  // namespace gannet
#endif
