#ifdef __linux__
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>

#include <map>
#include <thread>

#include "kernels/platform/linux/cgroup.h"
#include "kernels/platform/linux/topology.h"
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

const Processors eight = {0, 1, 2, 3, 4, 5, 6, 7};

TEST(Topology, TwinsAndEfficiencyCoresAreNotCounted) {
  const test::TempFolder root;
  EXPECT_EQ(count_performance_cores(root.path(), eight), 8);
  const char* twins[] = {"0,2\n", "1,3\n", "0,2\n", "1,3\n", "4\n", "5\n", "6-7\n", "6-7\n"};
  for (const int i : eight) {
    test::write_file(
        root / fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", i),
        twins[i]);
  }
  EXPECT_EQ(count_performance_cores(root.path(), eight), 5);
  test::write_file(root / "sys/devices/cpu_core/cpus", "0-3\n");
  EXPECT_EQ(count_performance_cores(root.path(), eight), 2);
  EXPECT_EQ(count_performance_cores(root.path(), {4, 5, 7}), 3);  // There are no others.
}

TEST(Topology, ArmsMiddlingCoresAreCounted) {
  const test::TempFolder root;
  for (const int i : eight) {
    test::write_file(root / fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", i),
                     i < 3   ? "280\n"
                     : i < 7 ? "855\n"
                             : "1024\n");
  }
  EXPECT_EQ(count_performance_cores(root.path(), eight), 5);
}

TEST(Topology, NodesHaveOnlyTheAllowedProcessors) {
  const test::TempFolder root;
  EXPECT_TRUE(processors_by_node(root.path(), eight).empty());
  test::write_file(root / "sys/devices/system/node/online", "0-1,4\n");
  test::write_file(root / "sys/devices/system/node/node0/cpulist", "0-1,4-5\n");
  test::write_file(root / "sys/devices/system/node/node1/cpulist", "\n");
  test::write_file(root / "sys/devices/system/node/node4/cpulist", "2-3,6-15\n");
  EXPECT_EQ(processors_by_node(root.path(), eight),
            (std::vector<Processors>{{0, 1, 4, 5}, {2, 3, 6, 7}}));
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
