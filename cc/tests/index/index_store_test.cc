// When a stored index is used, and when the data is scanned again.
#include <gtest/gtest.h>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/index/gather.h"
#include "cc/core/index/indexing.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

// Counts the indexes that are stored, fails to open them on request, and can play a mount.
class WatchedFiles final : public FileSystem {
 public:
  Status Open(const std::string& path, FileRef* file) const override {
    if (path != "data" && failures > 0 && --failures >= 0) return Error(failure, path, ": refused");
    DATAOPS_RETURN_IF_ERROR(files.Open(path, file));
    if (path == "data" && data_info) *file = std::make_shared<Relabelled>(*file, *data_info);
    return {};
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    ++builds;
    latest_paths = paths;
    return files.Publish(paths, bytes);
  }

  FakeFiles files;
  std::optional<FileInfo> data_info;
  Code failure = Code::kUnavailable;
  mutable std::atomic<int> failures = 0;  // Still to come.
  mutable std::atomic<int> builds = 0;
  mutable std::vector<std::string> latest_paths;

 private:
  struct Relabelled final : File {
    Relabelled(FileRef inner, const FileInfo& info)
        : File(inner->path(), info), inner(std::move(inner)) {}
    Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
      return inner->Read(offset, size, out, read);
    }
    const FileRef inner;
  };
};

class IndexStoreTest : public testing::Test {
 protected:
  IndexStoreTest() : records_(2000) {
    Random random(1);
    for (std::string& record : records_) {
      record.resize(random.Below(200));
      for (char& byte : record) byte = random.Next();
    }
    options_.folder = Concat("indexes/", testing::UnitTest::GetInstance()->current_test_info());
    options_.warn = [this](const std::string& message) { warnings_ += message + "\n"; };
    files_->files.Put("data", data_ = Framed(records_));
  }
  ~IndexStoreTest() override { SetLimits({0, memory_limit_, 0}); }

  // The summary's row, whose last number is -1 if there is no index.
  Status Summarize(IndexMode mode) {
    return IndexFiles(IndexStore(files_, options_), {"data"}, mode, false, NeverCancelled, &rows_);
  }
  bool HasIndex() { return Summarize(IndexMode::kLookUp).ok() && rows_[0].back() >= 0; }

  void Build() {
    ASSERT_TRUE(Summarize(IndexMode::kBuild).ok());
    ASSERT_TRUE(Manifest::Create({"data"}, rows_[0].data(), rows_[0].size(), &*manifest_).ok());
  }

  // Keeps indexes out of memory, so that each read goes back to the stored one.
  static void LeaveNoMemoryForIndexes() { SetLimits({0, 1024, 0}); }

  void DamageIndexes() {
    for (const std::string& path : files_->latest_paths) {
      FileRef stored;
      ASSERT_TRUE(files_->files.Open(path, &stored).ok());
      std::string bytes(stored->size(), '\0');
      ASSERT_TRUE(stored->ReadExactly(0, bytes.size(), bytes.data()).ok());
      bytes[150] ^= 1;  // In the first page.
      files_->files.Put(path, bytes);
    }
  }

  Status Read(Catalog& catalog, uint64_t slot) const {
    Gathered gathered;
    DATAOPS_RETURN_IF_ERROR(Gather(catalog, {slot}, NeverCancelled, &gathered));
    if (!gathered.losses.empty()) return gathered.losses[0].error;
    EXPECT_EQ(gathered.batch.records[0], records_[slot]);
    return {};
  }

  // Two readers take turns, before and after `event`. Returns the bytes that they read after it.
  template <typename Event>
  uint64_t ReadAlternately(Event event) {
    Catalog one(files_, manifest_, options_), other(files_, manifest_, options_);
    EXPECT_TRUE(Read(one, 0).ok() && Read(other, 0).ok());
    event();
    files_->builds = 0;
    const uint64_t before = TotalOf(Stat::kBytesRead);
    for (uint64_t slot = 0; slot < 20; ++slot) EXPECT_TRUE(Read(slot % 2 ? one : other, slot).ok());
    return TotalOf(Stat::kBytesRead) - before;
  }

  const uint64_t memory_limit_ = MemoryLimit();
  const std::shared_ptr<WatchedFiles> files_ = std::make_shared<WatchedFiles>();
  const std::shared_ptr<Manifest> manifest_ = std::make_shared<Manifest>();
  std::vector<std::string> records_;
  std::string data_, warnings_;
  std::vector<FileSummary::Row> rows_;
  IndexOptions options_;
};

TEST_F(IndexStoreTest, AnIndexThatIsStoredAgainIsNotBuiltAgain) {
  Build();
  LeaveNoMemoryForIndexes();
  EXPECT_LT(ReadAlternately([&] { Build(); }), data_.size() / 10);
  EXPECT_EQ(files_->builds, 0);
}

TEST_F(IndexStoreTest, ADamagedIndexIsBuiltOnceForAllReaders) {
  Build();
  LeaveNoMemoryForIndexes();
  EXPECT_LT(ReadAlternately([&] { DamageIndexes(); }), 1.2 * data_.size());
  EXPECT_EQ(files_->builds, 1);
}

TEST_F(IndexStoreTest, SoItIsIfTheDataHasBeenCopiedAnewToo) {
  Build();
  LeaveNoMemoryForIndexes();
  const uint64_t bytes = ReadAlternately([&] {
    DamageIndexes();
    files_->files.Put("data", data_);
  });
  EXPECT_LT(bytes, 1.2 * data_.size() + 2 * (64 << 10));  // Each reader samples the copy.
  EXPECT_EQ(files_->builds, 1);
}

TEST_F(IndexStoreTest, OtherDataUnderTheSameNameIsNotScanned) {
  Build();
  LeaveNoMemoryForIndexes();
  Catalog catalog(files_, manifest_, options_);
  ASSERT_TRUE(Read(catalog, 0).ok());
  DamageIndexes();
  files_->files.Put("data", data_ + data_);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Read(catalog, 0).code(), Code::kFailedPrecondition);
  EXPECT_EQ(files_->builds, 1);
}

TEST_F(IndexStoreTest, ATransientErrorIsReportedAndBuildsNothing) {
  Build();
  LeaveNoMemoryForIndexes();
  for (const IndexMode mode : {IndexMode::kLookUp, IndexMode::kCheck}) {
    files_->failures = 1;
    EXPECT_EQ(Summarize(mode).code(), Code::kUnavailable);
  }
  Catalog catalog(files_, manifest_, options_);
  for (const char* const occasion : {"opening the file", "reading a page"}) {
    files_->failures = 1;
    EXPECT_EQ(Read(catalog, 5).code(), Code::kUnavailable) << occasion;
    EXPECT_TRUE(Read(catalog, 5).ok()) << occasion;
  }
  EXPECT_EQ(files_->builds, 1);
}

TEST_F(IndexStoreTest, AnIndexThatIsReplacedDuringTheReadIsReadAgain) {
  Build();
  files_->failure = Code::kFailedPrecondition;
  files_->failures = 1;
  EXPECT_TRUE(HasIndex());
  EXPECT_EQ(warnings_, "");
}

TEST_F(IndexStoreTest, AnIndexThatMayNotBeReadIsMissingWithOneWarning) {
  EXPECT_FALSE(HasIndex());
  EXPECT_EQ(warnings_, "");
  files_->failure = Code::kPermissionDenied;
  files_->failures = 2;
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(Summarize(IndexMode::kLookUp).ok());
  EXPECT_EQ(warnings_.rfind("Cannot read an index"), 0u) << warnings_;
}

TEST_F(IndexStoreTest, OnAMountEitherHashFindsTheIndex) {
  for (const uint64_t damaged : {0, 1}) {
    data_[500] ^= damaged;
    files_->files.Put("data", data_);
    const auto hashes = [&](uint64_t metadata_hash, std::optional<uint64_t> by_inode) {
      FileInfo& info = files_->data_info.emplace();
      info.size = data_.size();
      info.metadata_hash = info.change_hash = 100 * damaged + metadata_hash;
      if (by_inode) info.by_inode = {100 * damaged + *by_inode, 100 * damaged + *by_inode};
    };
    hashes(1, std::nullopt);  // As a release that knows only the inode stores it.
    Build();
    hashes(2, 1);
    EXPECT_TRUE(HasIndex());
    Catalog catalog(files_, manifest_, options_);
    EXPECT_TRUE(Read(catalog, 1000).ok());
    hashes(3, 4);
    EXPECT_FALSE(HasIndex());
    Build();
    hashes(3, 5);  // Mounted again.
    EXPECT_TRUE(HasIndex());
  }
  EXPECT_EQ(files_->builds, 4);
}

}  // namespace
}  // namespace dataops
