// How readers share the memory for reading ahead, alone and with real files.
#include "cc/core/base/read_ahead_scheduler.h"

#include <gtest/gtest.h>

#include <thread>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/tests/fake_files.h"
#include "cc/tests/scoped_limits.h"
#include "cc/tests/unruly_files.h"

namespace dataops {
namespace {

constexpr uint64_t kMiB = 1 << 20;

// Each task buffers one MiB.
class Buffering final : ReadAheadScheduler::Reader {
 public:
  // Works on the caller's thread until it has `mebibytes`, and then stays idle.
  void Fill(uint64_t mebibytes) {
    Workers::Lock lock = scheduler_.Acquire();
    EXPECT_TRUE(scheduler_.Await(lock, [&] { return held_ == mebibytes; }, NeverCancelled).ok());
    scheduler_.UpdateHeld();
  }

  // What it holds once that is at most `mebibytes`, with no call of its consumer.
  uint64_t AwaitAtMost(uint64_t mebibytes) {
    for (int poll = 0; poll < 30'000 && held() > mebibytes; ++poll)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return held();
  }

  uint64_t held() {
    const Workers::Lock lock = scheduler_.Acquire();
    return held_;
  }

  uint64_t needed = 0;  // It never drops these.

 private:
  bool PlanTasks() override { return true; }
  Status RunTask(Workers::Lock&, const Cancelled&, bool* worked) override {
    held_ += * worked = scheduler_.quota().Admits(kMiB);
    return {};
  }
  uint64_t CountHeld() override { return held_ * kMiB; }
  bool DropLast() override { return held_ > needed && held_--; }

  uint64_t held_ = 0;
  ReadAheadScheduler scheduler_{*this, 0};
};

class ReadAheadSchedulerTest : public testing::Test {
  const ScopedLimits limits_{{4, 96 * kMiB}};  // 66 MiB are for reading ahead.
};

TEST_F(ReadAheadSchedulerTest, AnIdleReaderGivesBackWhatExceedsItsShareWhenOthersJoin) {
  Buffering first;
  first.Fill(60);
  const MemoryQuota second([] {});
  EXPECT_EQ(first.AwaitAtMost(33), 33u);
  const MemoryQuota third([] {});
  EXPECT_EQ(first.AwaitAtMost(22), 22u);
}

TEST_F(ReadAheadSchedulerTest, AReaderKeepsWhatItNeedsNow) {
  Buffering first;
  first.needed = 40;
  first.Fill(60);
  const MemoryQuota second([] {});
  EXPECT_EQ(first.AwaitAtMost(40), 40u);
}

TEST_F(ReadAheadSchedulerTest, AReaderThatComesAgainCostsNothingUntilMemoryRunsOut) {
  Buffering first, second;
  first.Fill(1);
  {
    const MemoryQuota brief([] {});
  }
  first.Fill(60);
  second.Fill(6);
  EXPECT_EQ(first.held(), 60u);
  second.Fill(33);
  EXPECT_EQ(first.held(), 33u);
}

TEST_F(ReadAheadSchedulerTest, RecordsThatDoNotFitAreReadOneAtATimeInOrder) {
  const auto woken = std::make_shared<Operation>();
  MemoryQuota fits([] {}), first([] {}), second([woken] { woken->Finish({}); }), third([] {});
  EXPECT_TRUE(fits.Reserve(50 * kMiB));
  EXPECT_TRUE(first.Reserve(50 * kMiB));
  EXPECT_FALSE(second.Reserve(50 * kMiB));
  EXPECT_FALSE(third.Reserve(50 * kMiB));
  EXPECT_TRUE(third.Reserve(MemoryQuota::share()));
  first.Release();
  EXPECT_TRUE(woken->Block().ok());
  EXPECT_FALSE(third.Reserve(50 * kMiB));
  EXPECT_TRUE(second.Reserve(50 * kMiB));
  fits.Release();
  EXPECT_TRUE(third.Reserve(50 * kMiB));
}

std::string Noise(size_t bytes, uint64_t seed) {
  std::string noise;
  for (Random random(seed); noise.size() < bytes;) Append(&noise, random.Next());
  return noise;
}

TEST(ReadAheadMemoryTest, ARecordBeyondTheBudgetIsReadOnlyWhenTheConsumerWaitsForIt) {
  const ScopedLimits limits({4, kMiB});
  constexpr size_t kFiles = 4;
  const std::vector<std::string> records = {Noise(kMiB, 1), Noise(kMiB, 2)};
  for (const Compression compression : {Compression::kNone, Compression::kZstd}) {
    const auto files = std::make_shared<FakeFiles>();
    files->Put("data", Compressed(compression, Framed(records)));
    ReadAhead reader(files, Reading(4096, /*threads=*/3));
    std::vector<ReadAhead::StreamRef> streams;
    for (size_t i = 0; i < kFiles; ++i) streams.push_back(reader.Add({"data"}));
    const uint64_t before = TotalOf(Stat::kBytesRead);
    uint64_t taken = 0;
    for (const ReadAhead::StreamRef& stream : streams) {
      for (const std::string& record : records) {
        Chunk chunk;
        ASSERT_TRUE(reader.Next(*stream, NeverCancelled, &chunk).ok());
        ASSERT_TRUE(chunk.records.size() == 1 && chunk.records[0] == record);
        EXPECT_EQ(chunk.block.use_count(), 1) << "the scanner keeps the record's block";
        std::this_thread::sleep_for(std::chrono::milliseconds(5));  // Threads could run ahead.
        EXPECT_LT(TotalOf(Stat::kBytesRead) - before, (taken += kMiB) + 2 * kMiB);
      }
      reader.Remove(stream);
    }
  }
}

TEST(ReadAheadMemoryTest, GivingBackLosesNoRecord) {
  const ScopedLimits limits({4, 2 * kMiB});
  std::vector<std::string> records;
  for (uint64_t i = 0; i < 300; ++i) records.push_back(Noise(i % 10 == 0 ? 9000 : 8 + i, i));
  const auto files = std::make_shared<FakeFiles>();
  files->Put("plain", Framed(records));
  files->Put("zstd", Compressed(Compression::kZstd, Framed(records)));
  UnrulyStorage storage(1);
  for (const FileSystemRef& each : {FileSystemRef(files), storage.Over(files)}) {
    ReadAhead reader(each, Reading(2048, /*threads=*/3));
    std::vector<ReadAhead::StreamRef> streams;
    for (int i = 0; i < 6; ++i) streams.push_back(reader.Add({i % 2 ? "zstd" : "plain"}));
    size_t chunks = 0, crowd = 64;
    for (const ReadAhead::StreamRef& stream : streams) {
      std::vector<std::string> read;
      for (Chunk chunk; reader.Next(*stream, NeverCancelled, &chunk).ok() && chunk.slots() > 0;) {
        read.insert(read.end(), chunk.records.begin(), chunk.records.end());
        if (++chunks % 16 != 0) continue;
        std::deque<MemoryQuota> others;
        for (++crowd; others.size() < crowd;) others.emplace_back([] {});
        std::this_thread::sleep_for(std::chrono::milliseconds(1));  // Before the share grows again.
      }
      EXPECT_TRUE(read == records);
      reader.Remove(stream);
    }
  }
}

}  // namespace
}  // namespace dataops
