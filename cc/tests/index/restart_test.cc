// Records of compressed files by number, through restart points and idle cursors.
#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/index/gather.h"
#include "cc/core/index/indexing.h"
#include "cc/core/index/scan_splits.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

// About 8 MB that deflate halves, with some records longer than a buffer.
const std::vector<std::string>& Records() {
  static const std::vector<std::string> records = [] {
    Random random(3);
    std::vector<std::string> made(7000);
    for (std::string& record : made) {
      record.resize(random.Below(random.Below(1000) == 0 ? 400'000 : 2000));
      for (char& byte : record) byte = 'a' + random.Below(16);
    }
    return made;
  }();
  return records;
}

std::vector<uint64_t> Slots(uint64_t begin, uint64_t end) {
  std::vector<uint64_t> slots(end - begin);
  std::iota(slots.begin(), slots.end(), begin);
  return slots;
}

struct Layout {
  Compression compression;
  size_t member_bytes;
  int level = 1;
};

class RestartTest : public testing::TestWithParam<Layout> {
 protected:
  RestartTest() {
    const std::string stream = Framed(Records());
    const auto& [compression, member_bytes, level] = GetParam();
    for (size_t at = 0; at < stream.size(); at += member_bytes)
      file_ += Compressed(compression, stream.substr(at, member_bytes), level);
    options_.folder = "indexes";
    IndexFile();
  }

  void IndexFile() {
    files_->Put("data", file_);
    std::vector<FileSummary::Row> rows;
    ASSERT_TRUE(IndexFiles(IndexStore(files_, options_), {"data"}, IndexMode::kBuild, false,
                           NeverCancelled, &rows)
                    .ok());
    ASSERT_TRUE(Manifest::Create({"data"}, rows[0].data(), rows[0].size(), &*manifest_).ok());
  }

  static Gathered Read(Catalog& catalog, const std::vector<uint64_t>& slots) {
    Gathered gathered;
    EXPECT_TRUE(Gather(catalog, slots, NeverCancelled, &gathered).ok());
    return gathered;
  }

  static void ExpectRecords(Catalog& catalog, const std::vector<uint64_t>& slots) {
    const Gathered gathered = Read(catalog, slots);
    ASSERT_TRUE(gathered.losses.empty()) << gathered.losses[0].error.message();
    for (size_t row = 0; row < slots.size(); ++row) {
      ASSERT_TRUE(gathered.batch.records[row] == Records()[slots[row]]) << slots[row];
      ASSERT_EQ(*gathered.batch.records[row].end(), '\0');
    }
  }

  bool IsOneFrame() const {
    return GetParam().compression == Compression::kZstd && GetParam().member_bytes > file_.size();
  }

  std::string file_;
  const std::shared_ptr<FakeFiles> files_ = std::make_shared<FakeFiles>();
  const std::shared_ptr<Manifest> manifest_ = std::make_shared<Manifest>();
  IndexOptions options_;
};

TEST_P(RestartTest, AnySlotsOnSeveralThreads) {
  Catalog catalog(files_, manifest_, options_);
  std::vector<std::thread> threads;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      Random random(seed);
      for (const size_t count : {1, 1, 3, 9000}) {
        std::vector<uint64_t> slots(count);
        for (uint64_t& slot : slots) slot = random.Below(Records().size());
        ExpectRecords(catalog, slots);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_P(RestartTest, ConsecutiveReadsTakeTheFileOnce) {
  Catalog catalog(files_, manifest_, options_);
  ExpectRecords(catalog, {0});
  EXPECT_GT(catalog.held(), 0u);
  const uint64_t before = TotalOf(Stat::kBytesRead);
  for (uint64_t slot = 0; slot < Records().size(); slot += 100)
    ExpectRecords(catalog, Slots(slot, slot + 100));
  EXPECT_LT(TotalOf(Stat::kBytesRead) - before, file_.size() * 1.2);
}

TEST_P(RestartTest, PointsAreNearAndCheap) {
  Catalog catalog(files_, manifest_, options_);
  IndexRef index;
  ASSERT_TRUE(catalog.IndexOf(0, NeverCancelled, &index).ok());
  ASSERT_EQ(index->points().entries().size() == 1, IsOneFrame());
  if (IsOneFrame()) return;
  uint64_t cost = 0, previous = 0;
  for (const PointTable::Entry& entry : index->points().entries()) {
    if (entry.first_slot == 0) continue;
    cost += RestartPoint::kStoredBytes + entry.window_bytes;
    EXPECT_GT(entry.first_slot, previous);
    previous = entry.first_slot;
    Catalog fresh(files_, manifest_, options_);
    ExpectRecords(fresh, {entry.first_slot, entry.first_slot - 1});
  }
  EXPECT_LE(cost, file_.size() / 50);
  const uint64_t before = TotalOf(Stat::kBytesRead);
  ExpectRecords(catalog, {Records().size() - 1});
  EXPECT_LT(TotalOf(Stat::kBytesRead) - before, file_.size() / 3);
}

TEST_P(RestartTest, DamageThatWasIndexedCostsWhatItCostsAScan) {
  file_.replace(file_.size() / 3, 3000, 3000, '\xff');
  IndexFile();
  const Scanned scanned = ScanAll(file_, Reading(1 << 20));
  ASSERT_FALSE(scanned.damage.empty());
  Catalog catalog(files_, manifest_, options_);
  const Gathered gathered = Read(catalog, Slots(0, scanned.slot_ends.size()));
  std::vector<std::string> records;
  for (const std::string_view record : gathered.batch.records) {
    if (record.data() != nullptr) records.emplace_back(record);
  }
  EXPECT_TRUE(records == scanned.records);
  ASSERT_EQ(gathered.losses.size(), scanned.damage.size());
  EXPECT_EQ(gathered.losses[0].damage_begin, scanned.damage[0].begin);
  EXPECT_NE(gathered.losses[0].error.message().find(scanned.damage[0].cause.substr(0, 15)),
            std::string::npos);
}

TEST_P(RestartTest, LaterDamageIsReportedAndMovesNoRecord) {
  options_.may_build = false;
  for (const size_t length : {1, 3000}) {
    std::string bytes = file_;
    for (size_t i = 0; i < length; ++i) bytes[bytes.size() / 5 + i] ^= 0x55;
    files_->Put("data", bytes);
    Catalog catalog(files_, manifest_, options_);
    const Gathered gathered = Read(catalog, Slots(0, Records().size()));
    size_t lost = 0;
    for (size_t row = 0; row < Records().size(); ++row) {
      const std::string_view record = gathered.batch.records[row];
      lost += record.data() == nullptr;
      ASSERT_TRUE(record.data() == nullptr || record == Records()[row]) << row;
    }
    EXPECT_GT(lost, 0u);
    EXPECT_EQ(gathered.losses.size(), lost);
    if (catalog.RestartOffsetBefore(0, manifest_->summary(0).stream_bytes - 1) > 0) {
      EXPECT_LT(lost, Records().size() / 2);
    }
  }
}

TEST_P(RestartTest, ASplitScanGivesWhatOneScanGives) {
  FileRef file;
  ASSERT_TRUE(files_->Open("data", &file).ok());
  const ScanSplitsRef splits =
      FindScanSplits(IndexStore(files_, options_), *file, manifest_->summary(0));
  ASSERT_EQ(splits == nullptr, IsOneFrame());
  if (IsOneFrame()) return;
  ASSERT_GE(splits->list.size(), 4u);
  for (const size_t block_bytes : {5000, 1 << 20}) {
    const Scanned scanned = ScanAll(file_, Reading(block_bytes, 3), {}, splits);
    EXPECT_TRUE(scanned.records == Records() && scanned.damage.empty() && scanned.contiguous);
  }

  const auto without_windows = std::make_shared<ScanSplits>(*splits);
  without_windows->with_window = [](const RestartPoint&) { return nullptr; };
  EXPECT_TRUE(ScanAll(file_, Reading(1 << 20, 3), {}, without_windows).records == Records());

  for (const size_t at : {file_.size() / 2, file_.size() - 1}) {
    std::string bytes = file_;
    bytes[at] ^= 0x55;
    const Scanned whole = ScanAll(bytes, Reading(1 << 20));
    const Scanned split = ScanAll(bytes, Reading(1 << 20, 3), {}, splits);
    EXPECT_TRUE(split.contiguous && !split.damage.empty());
    EXPECT_GE(split.records.size(), whole.records.size());
  }
}

constexpr size_t kOneMember = 1 << 30;
INSTANTIATE_TEST_SUITE_P(
    Layouts, RestartTest,
    testing::Values(Layout{Compression::kGzip, kOneMember}, Layout{Compression::kGzip, 60'000},
                    Layout{Compression::kGzip, kOneMember, /*level=*/0},
                    Layout{Compression::kZlib, 3'000'000}, Layout{Compression::kZstd, kOneMember},
                    Layout{Compression::kZstd, 500'000}, Layout{Compression::kSnappy, kOneMember},
                    Layout{Compression::kHadoopSnappy, 300'000}));

class StoredBlocksTest : public RestartTest {};

// The new record has valid CRCs, so nothing but the checksum at the next point can tell.
TEST_P(StoredBlocksTest, ARecordInTheWrongPlaceIsFollowedByAnError) {
  FileRef file;
  ASSERT_TRUE(files_->Open("data", &file).ok());
  const ScanSplitsRef splits =
      FindScanSplits(IndexStore(files_, options_), *file, manifest_->summary(0));
  const std::string& record = Records()[100];
  const std::string original = Framed({record}), other = Framed({std::string(record.size(), 'x')});
  files_->Put("data", file_.replace(file_.find(original), other.size(), other));
  options_.may_build = false;
  Catalog catalog(files_, manifest_, options_);
  const Gathered gathered = Read(catalog, Slots(0, Records().size() / 2));
  ASSERT_EQ(gathered.losses.size(), 1u);
  EXPECT_NE(gathered.losses[0].error.message().find(kWrongChecksum), std::string::npos);
  EXPECT_EQ(ScanAll(file_, Reading(1 << 20, 3), {}, splits).damage.size(), 1u);
}

INSTANTIATE_TEST_SUITE_P(Gzip, StoredBlocksTest,
                         testing::Values(Layout{Compression::kGzip, kOneMember, 0}));

}  // namespace
}  // namespace dataops
