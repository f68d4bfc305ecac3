// Reading through the disk cache. Threads stand for processes, since they claim blocks alike.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "cc/tests/io/scratch_cache.h"

namespace dataops {
namespace {

class DiskCacheTest : public testing::Test {
 protected:
  static constexpr uint64_t kBlock = kCacheBlockBytes, kMib = 1 << 20;

  static CountingObjectRef Object(uint64_t size, uint64_t version = 1,
                                  const std::string& path = "s3://b/train-0") {
    return std::make_shared<CountingObject>(path, size, version);
  }

  // Reads each piece once, in a random order.
  static void ReadEpoch(const CountingObjectRef& object, size_t piece, uint64_t seed,
                        uint64_t segment_bytes = 0) {
    Random random(seed);
    std::vector<uint64_t> offsets;
    for (uint64_t offset = 0; offset < object->size(); offset += piece) {
      offsets.push_back(offset);
      std::swap(offsets.back(), offsets[random.Below(offsets.size())]);
    }
    for (const uint64_t offset : offsets)
      ASSERT_TRUE(ReadsRight(object, offset, piece, segment_bytes)) << offset;
  }

  static void OnFourThreads(const std::function<void(uint64_t)>& work) {
    std::vector<std::thread> threads;
    for (uint64_t i = 0; i < 4; ++i) threads.emplace_back(work, i);
    for (std::thread& thread : threads) thread.join();
  }

  // The bytes that the second of two epochs fetches, if no file may be written beyond `limit`.
  static uint64_t FetchedOnFullDisk(const CountingObjectRef& object, uint64_t limit) {
    rlimit before = {};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit full = {limit, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &full);
    for (const uint64_t seed : {0, 1}) {
      object->TakeFetched();
      ReadEpoch(object, 20'000, seed);
    }
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    return object->TakeFetched();
  }

  uint64_t BytesOnDisk() const {
    uint64_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(cache_.files()))
      bytes += file.file_size();
    return bytes;
  }

  ScratchCache cache_{8 * kMib};
};

TEST_F(DiskCacheTest, AnyRangeIsRightAndFetchedOnce) {
  for (const uint64_t size : {uint64_t{0}, uint64_t{1}, kBlock, 3 * kBlock + 4097}) {
    const CountingObjectRef object = Object(size);
    const uint64_t edges[] = {0, 1, 4095, 4096, kBlock - 1, kBlock, 2 * kBlock + 1, size, size + 1};
    for (const uint64_t offset : edges) {
      for (const uint64_t length : edges) ASSERT_TRUE(ReadsRight(object, offset, length));
    }
    EXPECT_EQ(object->TakeFetched(), size);
  }
}

TEST_F(DiskCacheTest, ANewVersionTakesTheSlotsOfTheOld) {
  for (const uint64_t version : {1, 2, 3}) {
    const CountingObjectRef object = Object(6 * kMib, version);
    for (const uint64_t seed : {0, 1}) ReadEpoch(object, kMib, seed);
    EXPECT_EQ(object->TakeFetched(), object->size());
  }
}

TEST_F(DiskCacheTest, RivalsFetchEachBlockOnceBetweenThem) {
  for (const uint64_t segment_bytes : {uint64_t{0}, 2 * kMib}) {
    const CountingObjectRef object = Object(5 * kMib + 5, segment_bytes);
    object->before_fetch = [] {
      return std::this_thread::sleep_for(std::chrono::milliseconds(1)), Status();
    };
    OnFourThreads([&](uint64_t i) { ReadEpoch(object, 100'000 * (i + 1), i, segment_bytes); });
    EXPECT_EQ(object->TakeFetched(), object->size());
  }
}

TEST_F(DiskCacheTest, AllOfASegmentIsStoredAtOnce) {
  const CountingObjectRef object = Object(3 * kMib);
  ASSERT_TRUE(ReadsRight(object, kMib, 1, 2 * kMib));
  EXPECT_EQ(object->TakeFetched(), 2 * kMib);
  ASSERT_TRUE(ReadsRight(object, 0, 2 * kMib + 1, 2 * kMib));
  EXPECT_EQ(object->TakeFetched(), kMib);
}

TEST_F(DiskCacheTest, AFailedFetchLeavesItsBlocksToTheOneWhoWaits) {
  const CountingObjectRef failing = Object(kMib), sound = Object(kMib);
  std::future<bool> waiter;
  failing->before_fetch = [&] {
    waiter = std::async(std::launch::async, [&] { return ReadsRight(sound, 0, kMib); });
    waiter.wait_for(std::chrono::milliseconds(20));
    return Status(Code::kUnknown, "injected failure");
  };
  EXPECT_FALSE(ReadsRight(failing, 0, kMib));
  EXPECT_TRUE(waiter.get());
  EXPECT_EQ(sound->TakeFetched(), kMib);
}

TEST_F(DiskCacheTest, HalfTheDataHitsInProportionWhateverTheSizeOfReads) {
  uint64_t version = 0;
  for (const size_t piece : {20'000, 200'000, 2'000'000}) {
    const CountingObjectRef object = Object(16 * kMib, ++version);
    ReadEpoch(object, piece, 0);
    for (const uint64_t seed : {1, 2}) {
      object->TakeFetched();
      ReadEpoch(object, piece, seed);
      EXPECT_LT(object->TakeFetched(), 0.6 * object->size()) << piece;
      EXPECT_LE(BytesOnDisk(), 8 * kMib);
    }
  }
}

TEST_F(DiskCacheTest, ANewDatasetDisplacesOneThatIsNoLongerRead) {
  ReadEpoch(Object(10 * kMib), kMib, 0);
  const CountingObjectRef next = Object(6 * kMib, 1, "s3://b/other-0");
  for (const uint64_t seed : {0, 1}) ReadEpoch(next, kMib, seed);
  EXPECT_EQ(next->TakeFetched(), next->size());
}

TEST_F(DiskCacheTest, OnAFullDiskANewDatasetTakesTheSpaceOfTheOld) {
  ReadEpoch(Object(2 * kMib), kMib, 0);
  const uint64_t limit = std::filesystem::file_size(cache_.files() / "data-0");
  EXPECT_LT(FetchedOnFullDisk(Object(2 * kMib, 1, "s3://b/other-0"), limit), kMib / 2);
}

TEST_F(DiskCacheTest, ADiskThatTakesNoWritesCostsNoWiderFetches) {
  ReadEpoch(Object(2 * kMib), kMib, 0);
  EXPECT_LT(FetchedOnFullDisk(Object(2 * kMib, 1, "s3://b/other-0"), 0), 3 * kMib);
}

TEST_F(DiskCacheTest, EvictionDamageAndNewSizesUnderReadersGiveNoWrongByte) {
  const CountingObjectRef object = Object(6 * kMib);
  ASSERT_TRUE(ReadsRight(object, 0, 1));
  OnFourThreads([&](uint64_t i) {
    Random random(i);
    for (int round = 0; round < 100; ++round) {
      ASSERT_TRUE(ReadsRight(object, random.Below(object->size()), random.Below(4 * kBlock)));
      if (i == 0 && round % 10 == 0) cache_.Resize((1 + random.Below(8)) * kMib);
      if (i != 1) continue;
      for (const auto& file : std::filesystem::directory_iterator(cache_.files())) {
        const uint64_t at = random.Below(file.file_size() + 1);
        if (round % 20 == 0) std::filesystem::resize_file(file, at);
        std::fstream(file.path()).seekp(at).put(static_cast<char>(round));
      }
    }
  });
  cache_.Resize(16 * kMib);
  ReadEpoch(object, kMib, 0);
  object->TakeFetched();
  ReadEpoch(object, kMib, 1);
  EXPECT_EQ(object->TakeFetched(), 0);
}

}  // namespace
}  // namespace dataops
