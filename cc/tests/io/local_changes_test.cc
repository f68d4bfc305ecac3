// What happens to a local file while it is open, or between two opens.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "cc/core/base/random.h"
#include "cc/core/io/local_files.h"
#include "cc/core/io/local_identity.h"

namespace dataops {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSize = 200'000;

class LocalChangesTest : public testing::Test {
 protected:
  LocalChangesTest() {
    std::string folder = testing::TempDir() + "dataops-XXXXXX";
    folder_ = mkdtemp(folder.data());
    path_ = folder_ / "data";
    Write(std::string(kSize, 'a'), std::ios::trunc);
    EXPECT_TRUE(LocalFileSystem().Open(path_, &file_).ok());
    std::this_thread::sleep_until(file_->info().settles_at);
    EXPECT_EQ(ReadEachWay(0), "aaaa");
  }
  ~LocalChangesTest() override { fs::remove_all(folder_); }

  void Write(const std::string& bytes, std::ios::openmode mode, size_t offset = 0) const {
    std::ofstream(path_, mode).seekp(offset) << bytes;
  }

  // Four bytes, or the error. All three ways to read must agree.
  std::string ReadEachWay(uint64_t offset) const {
    std::string bytes(4, '\0');
    size_t read = 0;
    const Status status = file_->Read(offset, bytes.size(), bytes.data(), &read);
    bytes.resize(read);
    const auto latency = std::make_shared<LatencyEstimator>();
    const auto block = std::make_shared<Block>(4);
    ReadRequest cached{offset, 4, block->data()};
    file_->ReadCached(&cached, 1, *latency);
    EXPECT_LE(cached.read, read);
    const RangeReadRef started = StartRead(file_, latency, {offset, 4, block->data()}, block);
    EXPECT_EQ(started->Block().code(), status.code());
    EXPECT_EQ(std::string(block->data(), started->read), bytes);
    return status.ok() ? bytes : bytes + status.message();
  }

  void ExpectError(const std::string& cause) const {
    EXPECT_EQ(ReadEachWay(500), Concat(path_.string(), ": cannot read at byte 500: ", cause));
  }

  struct stat Stat() const {
    struct stat found = {};
    EXPECT_EQ(stat(path_.c_str(), &found), 0);
    return found;
  }

  const std::string changed_ = "the file has changed since it was opened";
  fs::path folder_, path_;
  FileRef file_;
};

TEST_F(LocalChangesTest, AWriteOfOneByteIsAnError) {
  Write("b", std::ios::in, 150'000);
  ExpectError(changed_);
}

TEST_F(LocalChangesTest, ALargerFileCopiedOverItIsAnError) {
  Write(std::string(2 * kSize, 'b'), std::ios::trunc);
  ExpectError(changed_);
}

TEST_F(LocalChangesTest, ACopyThatIsUnderWayIsAnError) {
  Write(std::string(kSize / 2, 'b'), std::ios::trunc);
  ExpectError(kShrank);
}

TEST_F(LocalChangesTest, ACopyThatSetsTheTimeBackIsAnError) {
  const fs::file_time_type before = fs::last_write_time(path_);
  Write(std::string(kSize, 'b'), std::ios::trunc);
  fs::last_write_time(path_, before);
  ExpectError(changed_);
}

TEST_F(LocalChangesTest, WhatLeavesItsBytesAloneIsNoError) {
  ASSERT_EQ(utimensat(AT_FDCWD, path_.c_str(), nullptr, 0), 0);  // As `touch` does.
  EXPECT_EQ(ReadEachWay(500), "aaaa");
  fs::permissions(path_, fs::perms::owner_all);
  fs::create_hard_link(path_, folder_ / "link");
  EXPECT_EQ(ReadEachWay(500), "aaaa");
  Write("more", std::ios::in, kSize);
  EXPECT_EQ(ReadEachWay(500), "aaaa");
  fs::remove(path_);
  EXPECT_EQ(ReadEachWay(500), "aaaa");
}

TEST_F(LocalChangesTest, AMountMayNumberItsInodesAnew) {
  const struct stat first = Stat();
  struct stat second = first;
  ++second.st_ino;
  const FileInfo on_disk = LocalFileInfo(path_, first, /*has_stable_inodes=*/true);
  EXPECT_NE(LocalFileInfo(path_, second, true).metadata_hash, on_disk.metadata_hash);
  EXPECT_FALSE(on_disk.by_inode || IsSameFile(first, second, true));

  const FileInfo mounted = LocalFileInfo(path_, first, false);
  EXPECT_EQ(LocalFileInfo(path_, second, false).metadata_hash, mounted.metadata_hash);
  EXPECT_EQ(LocalFileInfo(path_, second, false).change_hash, mounted.change_hash);
  EXPECT_EQ(mounted.by_inode.value().metadata_hash, on_disk.metadata_hash);
  EXPECT_TRUE(IsSameFile(first, second, false));

  ++second.st_mtim.tv_sec;
  EXPECT_NE(LocalFileInfo(path_, second, false).metadata_hash, mounted.metadata_hash);
  EXPECT_FALSE(IsSameFile(first, second, false));
}

TEST_F(LocalChangesTest, OnAMountTheFolderTellsEqualFilesApart) {
  const fs::path other = folder_ / "other" / "data";
  fs::create_directory(other.parent_path());
  fs::copy_file(path_, other);
  fs::create_directory_symlink(folder_, folder_ / "link");
  const auto metadata_hash = [&](const fs::path& path) {
    return LocalFileInfo(path, Stat(), false).metadata_hash;
  };
  EXPECT_NE(metadata_hash(other), metadata_hash(path_));
  EXPECT_EQ(metadata_hash(folder_ / "link" / "data"), metadata_hash(path_));
}

// Indexes are stored under these numbers.
TEST(LocalIdentityTest, HashesStayAsTheyAre) {
  struct stat found = {};
  found.st_ino = 7;
  found.st_mtim = {1000, 1};
  found.st_ctim = {2000, 2};
  const uint64_t change_hash = HashPair(HashPair(7, 2000), 2);
  const FileInfo info = LocalFileInfo("folder/name", found, true);
  EXPECT_EQ(info.change_hash, change_hash);
  EXPECT_EQ(info.metadata_hash,
            HashPair(HashPair(HashPair(change_hash, 1000), 1), HashText("name")));
}

}  // namespace
}  // namespace dataops
