// The sharing of memory, and the defaults that come from the machine.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "cc/core/base/machine.h"
#include "cc/core/base/memory_quota.h"

namespace dataops {

namespace {

TEST(MemoryQuotaTest, AnIdleReaderGivesBackWhatANewOneNeeds) {
  std::promise<void> asked;
  MemoryQuota idle([&] { asked.set_value(); });
  const uint64_t all = LimitOf(Memory::kReadAhead);
  ASSERT_TRUE(idle.Admits(all));
  EXPECT_FALSE(idle.Admits(all + 1));
  idle.Hold(all);

  MemoryQuota busy([] {});
  EXPECT_FALSE(busy.Admits(1));
  EXPECT_FALSE(busy.Admits(1));  // It is asked once.
  asked.get_future().wait();
  idle.Hold(MemoryQuota::share());
  EXPECT_TRUE(busy.Admits(all / 2));
  EXPECT_FALSE(busy.Admits(all / 2 + 1));
}

class ControlGroupTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text;
  }

  const std::string root_ = Concat(testing::TempDir(), "/dataops-groups-", getpid());
};

TEST_F(ControlGroupTest, TheTightestGroupAboveTheProcessCounts) {
  Write("/proc/self/cgroup", "0::/pod/job\n");
  Write("/sys/fs/cgroup/pod/job/cpu.max", "max 100000\n");
  Write("/sys/fs/cgroup/pod/job/memory.max", "4000\n");
  Write("/sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  Write("/sys/fs/cgroup/pod/memory.max", "9000\n");
  Write("/sys/fs/cgroup/memory.max", "max\n");
  EXPECT_EQ(ControlGroupLimits(root_).threads, 3u);
  EXPECT_EQ(ControlGroupLimits(root_).memory_bytes, 4000u);
}

TEST_F(ControlGroupTest, TheFirstVersionIsReadToo) {
  Write("/proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(ControlGroupLimits(root_).threads, 4u);
  EXPECT_EQ(ControlGroupLimits(root_).memory_bytes, 0u);
}

TEST_F(ControlGroupTest, AControllerIsReadInItsOwnGroupAlone) {
  Write("/proc/self/cgroup", "5:pids:/other\n4:memory:/job\n0::/unified\n");
  Write("/sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
  Write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(ControlGroupLimits(root_).memory_bytes, 5000u);
  Write("/sys/fs/cgroup/unified/memory.high", "3000\n");
  EXPECT_EQ(ControlGroupLimits(root_).memory_bytes, 3000u);
}

TEST(MachineTest, RanksAndWorkersDivideIt) {
  constexpr uint64_t kGiB = 1 << 30;
  const Machine host{96, 96, 1024 * kGiB};
  EXPECT_EQ(host.PartFor(1, 1).threads, 96u);
  EXPECT_EQ(host.PartFor(1, 1).memory_bytes, 128 * kGiB);
  EXPECT_EQ(host.PartFor(8, 4).threads, 3u);
  EXPECT_EQ(host.PartFor(8, 4).memory_bytes, 4 * kGiB);
  EXPECT_EQ(host.PartFor(1 << 20, 64).threads, 2u);
  EXPECT_EQ(host.PartFor(1 << 20, 64).memory_bytes, 16u << 20);
}

TEST(MachineTest, TheCoresOfABoundRankAreNotDividedAgain) {
  EXPECT_EQ((Machine{12, 96}).PartFor(8, 1).threads, 12u);
  EXPECT_EQ((Machine{48, 96}).PartFor(8, 1).threads, 12u);  // Bound to a socket.
  EXPECT_EQ((Machine{12, 96}).PartFor(1, 2).threads, 6u);
  EXPECT_EQ((Machine{96, 16}).PartFor(2, 1).threads, 8u);  // Under a quota.
}

}  // namespace

}  // namespace dataops
