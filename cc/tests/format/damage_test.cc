// Every cut, flip, zeroed range and insertion in small files, and faults of the file system.
#include <gtest/gtest.h>

#include <algorithm>

#include "cc/core/base/random.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

const std::vector<std::string> kRecords = {
    "first",           "", std::string(40, 'a') + "1", "x", std::string(40, 'a') + "2",
    "quite different", "z"};

bool IsSubsequence(const std::vector<std::string>& part, const std::vector<std::string>& whole) {
  auto rest = whole.begin();
  for (const std::string& record : part) {
    rest = std::find(rest, whole.end(), record);
    if (rest++ == whole.end()) return false;
  }
  return true;
}

class DamageTest : public testing::TestWithParam<Compression> {
 protected:
  // Compressed files have two members, so that recovery at the second is tried too.
  DamageTest()
      : first_member_(Compressed(GetParam(), Framed({kRecords.begin(), kRecords.begin() + 5}))),
        file_(first_member_ +
              Compressed(GetParam(), Framed({kRecords.begin() + 5, kRecords.end()}))) {}

  bool plain() const { return GetParam() == Compression::kNone; }

  // The records of a plain file that do not overlap [begin, end), or for an empty range, span it.
  static std::vector<std::string> Untouched(size_t begin, size_t end) {
    std::vector<std::string> untouched;
    size_t offset = 0;
    for (const std::string& record : kRecords) {
      const size_t start = std::exchange(offset, offset + record.size() + kFramingBytes);
      if (offset <= begin || start >= end) untouched.push_back(record);
    }
    return untouched;
  }

  // `bytes` is the file with [begin, end) changed.
  void Check(const std::string& bytes, size_t begin, size_t end) {
    SCOPED_TRACE(Concat("bytes ", begin, " to ", end));
    for (const bool declared : {false, true}) {
      for (const size_t block_bytes : {32, 4096}) {
        ReadOptions options = Reading(block_bytes);
        if (declared) options.compression = GetParam();
        const Scanned scanned = ScanAll(bytes, options);
        ASSERT_TRUE(scanned.contiguous);
        // A repeat is caught only if the member's fault shows in the same block. Snappy has no
        // checksum that could show one.
        if (plain() || (block_bytes > file_.size() && !IsSnappy(GetParam()))) {
          ASSERT_TRUE(IsSubsequence(scanned.records, kRecords));
        }
        for (const std::string& record : scanned.records) {
          ASSERT_TRUE(IsSubsequence({record}, kRecords));
        }
        ASSERT_TRUE(scanned.records == kRecords || !scanned.damage.empty() || !scanned.error.ok());
        if (plain()) {
          ASSERT_TRUE(IsSubsequence(Untouched(begin, end), scanned.records));
        } else if (declared && end <= first_member_.size() && scanned.error.ok()) {
          ASSERT_TRUE(IsSubsequence({kRecords.begin() + 5, kRecords.end()}, scanned.records));
        }
      }
    }
  }

  const std::string first_member_;
  const std::string file_;
};

TEST_P(DamageTest, EveryCut) {
  for (size_t size = 1; size < file_.size(); ++size) {
    const Scanned scanned = ScanAll(file_.substr(0, size), Reading(64));
    const std::string intact = Framed(scanned.records);
    ASSERT_EQ(intact, Framed(kRecords).substr(0, intact.size()));
    const bool invisible = size == (plain() ? intact.size() : first_member_.size());
    EXPECT_EQ(scanned.damage.size(), invisible ? 0u : 1u) << size;
    if (plain()) {
      EXPECT_EQ(scanned.records, Untouched(size, file_.size())) << size;
    }
  }
}

TEST_P(DamageTest, EveryBitFlip) {
  for (size_t bit = 0; bit < 8 * file_.size(); ++bit) {
    std::string bytes = file_;
    bytes[bit / 8] ^= 1 << bit % 8;
    ASSERT_NO_FATAL_FAILURE(Check(bytes, bit / 8, bit / 8 + 1));
  }
}

TEST_P(DamageTest, ZeroedRanges) {
  for (size_t begin = 0; begin < file_.size(); ++begin) {
    for (const size_t length : {1, 4, 12, 16, 33, 90}) {
      const size_t zeros = std::min(length, file_.size() - begin);
      // Zeros from the end of a GZIP member to the end of the file are padding.
      const bool pads = begin + zeros == file_.size() && begin <= first_member_.size() &&
                        file_.find_first_not_of('\0', begin) == first_member_.size();
      if (pads && GetParam() == Compression::kGzip) continue;
      // In place of a short last group, they are empty partitions.
      const std::string zeroed = std::string(file_).replace(begin, zeros, zeros, '\0');
      const size_t last_group = file_.size() - first_member_.size();
      if (GetParam() == Compression::kHadoopSnappy && last_group % 4 == 0 &&
          zeroed == first_member_ + std::string(last_group, '\0')) {
        continue;
      }
      ASSERT_NO_FATAL_FAILURE(Check(zeroed, begin, begin + zeros));
    }
  }
}

TEST_P(DamageTest, InsertedRanges) {
  Random random(1);
  for (size_t at = 0; at <= file_.size(); ++at) {
    for (const size_t length : {1, 3, 12, 16, 100}) {
      std::string junk(length, '\0');
      ASSERT_NO_FATAL_FAILURE(Check(std::string(file_).insert(at, junk), at, at));
      for (char& byte : junk) byte = random.Next();
      ASSERT_NO_FATAL_FAILURE(Check(std::string(file_).insert(at, junk), at, at));
    }
  }
}

TEST_P(DamageTest, ShortReadsChangeNothing) {
  for (const size_t longest : {1, 2, 7}) {
    const Scanned scanned = ScanAll(file_, Reading(64, 2), {longest});
    EXPECT_EQ(scanned.records, kRecords);
    EXPECT_TRUE(scanned.damage.empty() && scanned.error.ok());
  }
}

TEST_P(DamageTest, AFailedReadIsAnErrorAfterIntactRecords) {
  Faults faults;
  for (faults.bad_byte = 0; faults.bad_byte < file_.size(); ++faults.bad_byte) {
    const Scanned scanned = ScanAll(file_, Reading(32, 1), faults);
    EXPECT_NE(scanned.error.message().find("data: cannot read at byte"), std::string::npos);
    EXPECT_TRUE(std::equal(scanned.records.begin(), scanned.records.end(), kRecords.begin()));
  }
}

TEST_P(DamageTest, AFileThatShrinksIsNeverSilent) {
  Faults faults;
  for (faults.shrunk_to = 0; faults.shrunk_to < file_.size(); ++faults.shrunk_to) {
    const Scanned scanned = ScanAll(file_, Reading(32, 1), faults);
    EXPECT_FALSE(scanned.damage.empty()) << faults.shrunk_to;
    EXPECT_TRUE(std::equal(scanned.records.begin(), scanned.records.end(), kRecords.begin()));
  }
}

INSTANTIATE_TEST_SUITE_P(Encodings, DamageTest,
                         testing::Values(Compression::kNone, Compression::kGzip, Compression::kZlib,
                                         Compression::kZstd, Compression::kSnappy,
                                         Compression::kHadoopSnappy));

TEST(HadoopTest, EmptyPartitionsMayStandAnywhereInJoinedFiles) {
  const std::string full = Compressed(Compression::kHadoopSnappy, Framed(kRecords));
  std::vector<std::string> twice = kRecords;
  twice.insert(twice.end(), kRecords.begin(), kRecords.end());
  const auto empty = [](size_t count) { return std::string(4 * count, '\0'); };
  for (const size_t before : {0, 1, 120}) {
    for (const size_t between : {size_t{0}, size_t{1}, kMostEmptyHadoopGroups}) {
      for (const size_t block_bytes : {32, 1 << 20}) {
        const Scanned scanned = ScanAll(
            empty(before) + full + empty(between) + full + empty(between), Reading(block_bytes));
        EXPECT_EQ(scanned.records, twice);
        EXPECT_TRUE(scanned.damage.empty());
      }
    }
  }
  for (const std::string& lost : {std::string(4096, '\0'), std::string(6, '\0')}) {
    const Scanned scanned = ScanAll(full + lost + full, Reading(1 << 20));
    EXPECT_EQ(scanned.records, twice);
    EXPECT_EQ(scanned.damage.size(), 1u);
  }
}

// Zeros in the first Huffman table make a decoder repeat one letter.
TEST(RecoveryTest, WhatABrokenStreamGivesIsNotTakenForText) {
  size_t taken_for_text = 0;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Random random(seed);
    std::vector<std::string> records(2, std::string(3000, '\0'));
    for (std::string& record : records) {
      for (char& byte : record) byte = "0123456789abcdef"[random.Below(16)];
    }
    const std::string member = Compressed(Compression::kGzip, Framed(records));
    for (size_t at = 20; at < 60; ++at) {
      const std::string broken = std::string(member).replace(at, 512, 512, '\0');
      taken_for_text += ScanAll(broken, Reading(1 << 16)).damage.at(0).is_other_format;
      ASSERT_EQ(ScanAll(broken + member + member, Reading(1 << 16)).records.size(), 4u);
    }
  }
  EXPECT_EQ(taken_for_text, 0u);
}

// Checking each of these claims from scratch would take a terabyte of checksums.
TEST(RecoveryTest, ManyHeadersThatClaimLongPayloadsAreSearchedInOnePass) {
  constexpr size_t kBytes = 6 << 20;
  const std::string header = Framed({std::string(kBytes / 2, 'x')}).substr(0, kHeaderBytes);
  std::string bytes = "junk";
  while (bytes.size() < kBytes) bytes += header;
  const Scanned scanned = ScanAll(bytes + Framed({"last"}), Reading(1 << 20));
  EXPECT_EQ(scanned.records, std::vector<std::string>{"last"});
}

TEST(RecoveryTest, PiecesOnThreadsGiveWhatOneScanGives) {
  Random random(2);
  for (int round = 0; round < 300; ++round) {
    std::string bytes;
    for (int i = 0; i < 40; ++i) {
      AppendRecord(random.Below(4) ? std::string(random.Below(90), 'r') : Framed(kRecords), &bytes);
    }
    for (int flips = random.Below(4); flips > 0; --flips) bytes[random.Below(bytes.size())] ^= 4;
    const Scanned whole = ScanAll(bytes, Reading(1 << 20));
    const Scanned pieces = ScanAll(bytes, Reading(16 + random.Below(300), 3));
    ASSERT_EQ(pieces.slot_ends, whole.slot_ends) << round;
    ASSERT_EQ(pieces.records, whole.records) << round;
  }
}

}  // namespace

}  // namespace dataops
