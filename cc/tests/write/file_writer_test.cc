#include "cc/core/write/file_writer.h"

#include <gtest/gtest.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/format/framing.h"
#include "cc/core/io/local_files.h"
#include "cc/core/io/memory_file.h"

namespace dataops {
namespace {

// By the libraries' own means, which check the trailers.
std::string Unpack(Compression compression, std::string packed, size_t room) {
  if (compression == Compression::kNone) return packed;
  std::string stream(room, '\0');
  if (compression == Compression::kZstd) {
    const size_t size = ZSTD_decompress(stream.data(), room, packed.data(), packed.size());
    return ZSTD_isError(size) ? "invalid" : stream.substr(0, size);
  }
  z_stream z = {};
  inflateInit2(&z, MAX_WBITS + (compression == Compression::kGzip ? 16 : 0));
  z.next_in = reinterpret_cast<Bytef*>(packed.data());
  z.avail_in = packed.size();
  z.next_out = reinterpret_cast<Bytef*>(stream.data());
  z.avail_out = room;
  const bool is_whole = inflate(&z, Z_FINISH) == Z_STREAM_END && z.avail_in == 0;
  inflateEnd(&z);
  return is_whole ? stream.substr(0, z.total_out) : "invalid";
}

class FileWriterTest : public testing::TestWithParam<Compression> {
 protected:
  FileWriterTest() { SetLimits({4}); }
  ~FileWriterTest() override {
    SetLimits({threads_});
    std::remove(path_.c_str());
  }

  const size_t threads_ = ThreadLimit();
  const std::string path_ = Concat(testing::TempDir(), "file_writer_test.", getpid());
};

TEST_P(FileWriterTest, WritesTheFramedRecordsAndCountsThem) {
  for (const size_t records : {0, 1, 60}) {
    Random random(records);
    std::string expected, index;
    FileWriter writer(GetParam());
    ASSERT_TRUE(writer.Create(path_, /*will_be_synced=*/false).ok());
    for (size_t i = 0; i < records; ++i) {
      const std::string record(random.Below(i == 9 ? 3'000'000 : 300'000), 'a' + i);
      AppendRecord(record, &expected);
      ASSERT_TRUE(writer.Add(record).ok());
      ASSERT_TRUE(!writer.has_new_blocks() || writer.CatchUp(NeverCancelled).ok());
    }
    ASSERT_TRUE(writer.Finish(LocalFileSystem(), NeverCancelled, &index).ok());

    std::ifstream file(path_, std::ios::binary);
    const std::string written(std::istreambuf_iterator<char>(file), {});
    EXPECT_TRUE(Unpack(GetParam(), written, expected.size() + 1) == expected);
    IndexHeader header;
    ASSERT_TRUE(
        ReadIndexHeader(MemoryFile("index", std::make_shared<std::string>(index), 0), &header)
            .ok());
    EXPECT_EQ(header.summary.slots, records);
    EXPECT_EQ(header.summary.stream_bytes, expected.size());
    EXPECT_EQ(header.summary.fingerprint.size, written.size());
    std::remove(path_.c_str());
  }
}

TEST_P(FileWriterTest, RowsOnSeveralThreadsComeInOrderAndStopWhereTheyMust) {
  constexpr size_t kRows = 9000, kRefused = 4321;
  constexpr uint64_t kUntil = 4'000'000;
  const auto record_of = [](size_t row) { return std::string(row % 1000, 'a' + row % 26); };
  const FileWriter::EncodeRows encode = [&](size_t row, size_t end, FramedRun& run) {
    for (; row < end && row != kRefused && !run.is_full(); ++row) run.Add(record_of(row));
  };
  FileWriter writer(GetParam());
  ASSERT_TRUE(writer.Create(path_, /*will_be_synced=*/false).ok());
  size_t row = 0, alone = 0;
  while (writer.stream_bytes() < kUntil) {
    const size_t before = row;
    if (writer.IsWorthSharing(kRows)) {
      ASSERT_TRUE(writer.AddRows(encode, kRows, kUntil, &row).ok());
    }
    if (row == before) {
      ASSERT_TRUE(writer.Add(record_of(row++)).ok());
      ++alone;
    }
    ASSERT_TRUE(writer.CatchUp(NeverCancelled).ok());
  }
  std::string expected, index;
  ASSERT_TRUE(writer.Finish(LocalFileSystem(), NeverCancelled, &index).ok());

  for (size_t i = 0; expected.size() < kUntil; ++i) AppendRecord(record_of(i), &expected);
  std::ifstream file(path_, std::ios::binary);
  const std::string written(std::istreambuf_iterator<char>(file), {});
  EXPECT_TRUE(Unpack(GetParam(), written, expected.size() + 1) == expected);
  EXPECT_LT(alone, 100u);
}

TEST_P(FileWriterTest, MayBeDroppedWhileThreadsWorkAndNeverOverwrites) {
  {
    FileWriter writer(GetParam());
    ASSERT_TRUE(writer.Create(path_, /*will_be_synced=*/true).ok());
    ASSERT_TRUE(writer.Add(std::string(20 * FileWriter::kBlockBytes, 'x')).ok());
  }
  FileWriter second(GetParam());
  EXPECT_FALSE(second.Create(path_, /*will_be_synced=*/true).ok());
  EXPECT_EQ(second.error_number(), EEXIST);
}

INSTANTIATE_TEST_SUITE_P(Codecs, FileWriterTest,
                         testing::Values(Compression::kNone, Compression::kGzip, Compression::kZlib,
                                         Compression::kZstd));

}  // namespace
}  // namespace dataops
