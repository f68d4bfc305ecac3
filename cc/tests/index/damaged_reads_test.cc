// What it costs to read all slots of a compressed file that has many damaged ones.
#include <gtest/gtest.h>

#include <numeric>

#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/index/gather.h"
#include "cc/core/index/indexing.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

constexpr size_t kSlots = 1500, kRecordBytes = 1000, kBatch = 100;

std::string Stream() {
  Random random(5);
  std::vector<std::string> records(kSlots, std::string(kRecordBytes - kFramingBytes, '\0'));
  for (std::string& record : records) {
    for (char& byte : record) byte = 'a' + random.Below(16);
  }
  return Framed(records);
}

// Its file "data" says that it is cached. A file that is timed may pass for slow storage on a busy
// machine, and is then fetched ahead, which would count as further passes.
class CachedData final : public FileSystem {
 public:
  explicit CachedData(const std::string& bytes)
      : data_(std::make_shared<CachedFile>("data", std::make_shared<std::string>(bytes), 1)) {}

  Status Open(const std::string& path, FileRef* file) const override {
    *file = data_;
    return path == "data" ? Status() : indexes_.Open(path, file);
  }
  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    return indexes_.Publish(paths, bytes);
  }

 private:
  struct CachedFile final : MemoryFile {
    using MemoryFile::MemoryFile;

    void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const override {
      for (size_t i = 0; i < count; ++i) {
        LatencyEstimator unused;
        MemoryFile::ReadCached(&requests[i], 1, unused);
      }
      latency.ObserveCached();
    }
  };

  const FileRef data_;
  FakeFiles indexes_;
};

// Reads the file by number, and expects the records and causes that a scan gives. Returns the
// bytes read over the size of the file.
double PassesOver(const std::string& file, size_t least_damaged,
                  uint64_t max_record_bytes = kDefaultMaxRecordBytes) {
  ReadOptions reading = Reading(1 << 20);
  reading.scan.max_record_bytes = max_record_bytes;
  const Scanned scanned = ScanAll(file, reading);
  EXPECT_GE(scanned.damage.size(), least_damaged);

  const auto files = std::make_shared<CachedData>(file);
  const IndexOptions options{"indexes", max_record_bytes};
  std::vector<FileSummary::Row> rows;
  EXPECT_TRUE(
      IndexFiles({files, options}, {"data"}, IndexMode::kBuild, false, NeverCancelled, &rows).ok());
  const auto manifest = std::make_shared<Manifest>();
  EXPECT_TRUE(Manifest::Create({"data"}, rows[0].data(), rows[0].size(), &*manifest).ok());
  Catalog catalog(files, manifest, options);
  EXPECT_TRUE(catalog.Open(0)->Block().ok());
  while (catalog.latency()->slow()) catalog.latency()->ObserveCached();  // Opening was timed.

  const uint64_t before = TotalOf(Stat::kBytesRead);
  std::vector<std::string> records;
  size_t losses = 0;
  for (uint64_t first = 0; first < manifest->slots(); first += kBatch) {
    std::vector<uint64_t> slots(std::min(kBatch, manifest->slots() - first));
    std::iota(slots.begin(), slots.end(), first);
    Gathered gathered;
    EXPECT_TRUE(Gather(catalog, slots, NeverCancelled, &gathered).ok());
    for (const std::string_view record : gathered.batch.records) {
      if (record.data() != nullptr) records.emplace_back(record);
    }
    for (const Loss& loss : gathered.losses) {
      const Damage& damage = scanned.damage.at(losses++);
      EXPECT_EQ(loss.error.message(),
                DamageError("data", Compression::kGzip, first + loss.row, damage).message());
    }
  }
  EXPECT_TRUE(records == scanned.records);
  EXPECT_EQ(losses, scanned.damage.size());
  return 1.0 * (TotalOf(Stat::kBytesRead) - before) / file.size();
}

class DamagedReadsTest : public testing::TestWithParam<Compression> {};

TEST_P(DamagedReadsTest, BadPayloadsTakeOnePass) {
  std::string stream = Stream();
  for (size_t record = 0; record < kSlots; record += 15) stream[record * kRecordBytes + 50] ^= 1;
  EXPECT_LT(PassesOver(Compressed(GetParam(), stream, 1), kSlots / 15), 1.05);
}

// The causes of these take a scan, and each restart reads a buffer ahead.
TEST_P(DamagedReadsTest, BadHeadersInManyMembersTakeAFewPasses) {
  std::string stream = Stream(), file;
  for (size_t at = 0; at < stream.size(); at += 15 * kRecordBytes) {
    stream[at + 7 * kRecordBytes + 2] ^= 1;
    file += Compressed(GetParam(), stream.substr(at, 15 * kRecordBytes), 1);
  }
  EXPECT_LT(PassesOver(file, kSlots / 15), 3.1);
}

TEST_P(DamagedReadsTest, SoDoRecordsThatAreTooLong) {
  std::string stream = Stream();
  for (size_t record = kSlots; record > 0; record -= 15)
    stream.insert(record * kRecordBytes, Framed({std::string(2000, 'x')}));
  EXPECT_LT(PassesOver(Compressed(GetParam(), stream, 1), kSlots / 15, 1999), 2.6);
}

INSTANTIATE_TEST_SUITE_P(Codecs, DamagedReadsTest,
                         testing::Values(Compression::kGzip, Compression::kZlib, Compression::kZstd,
                                         Compression::kHadoopSnappy));

// Each later record refers back to the changed byte, and the stream's checksum fails at the end.
TEST(ChangedLiteralTest, SpoilsManyRecordsButTakesTwoPassesAtMost) {
  std::vector<std::string> records;
  for (size_t i = 0; i < 5000; ++i) records.push_back(Concat("the same start in each ", Mix(i)));
  const std::string file = Compressed(Compression::kZlib, Framed(records));
  for (size_t bit = 8 * 60; bit < 8 * 400; ++bit) {
    std::string changed = file;
    changed[bit / 8] ^= 1 << bit % 8;
    if (ScanAll(changed, Reading(1 << 20)).damage.size() < 1000) continue;
    EXPECT_LT(PassesOver(changed, 1000), 2.05);
    return;
  }
  FAIL() << "no bit spoils many records";
}

}  // namespace
}  // namespace dataops
