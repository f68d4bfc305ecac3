// Real files: batched reads through io_uring, and the limit on descriptors.
#include "cc/core/io/local_files.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "cc/core/io/descriptor.h"
#include "cc/core/io/read_ring.h"
#include "cc/tests/scoped_limits.h"

namespace dataops {
namespace {

namespace fs = std::filesystem;

class LocalFilesTest : public testing::Test {
 protected:
  void SetUp() override { fs::create_directories(folder_); }
  void TearDown() override { fs::remove_all(folder_); }

  std::string Write(const std::string& name, const std::string& bytes) {
    std::ofstream(folder_ / name) << bytes;
    return folder_ / name;
  }

  FileRef Open(const std::string& name, const std::string& bytes) {
    FileRef file;
    EXPECT_TRUE(LocalFileSystem().Open(Write(name, bytes), &file).ok());
    return file;
  }

  size_t OpenDescriptors() const {
    size_t count = 0;
    std::error_code closed_meanwhile;
    for (const fs::directory_entry& link : fs::directory_iterator("/proc/self/fd"))
      count += fs::read_symlink(link, closed_meanwhile).parent_path() == folder_;
    return count;
  }

  const fs::path folder_ = fs::canonical(testing::TempDir()) / Concat("dataops-local-", getpid());
};

// Asks the kernel itself, so that a fault of ours is not taken for a refusal.
bool AllowsRing(int descriptor) {
  if (const char* setting = getenv("DATAOPS_IO_URING"); setting && *setting == '0') return false;
  io_uring_params params = {};
  const int ring = syscall(SYS_io_uring_setup, 1, &params);
  if (ring < 0) return false;
  close(ring);
  char byte;
  const iovec one = {&byte, 1};
  return (params.features & IORING_FEAT_RW_CUR_POS) &&
         preadv2(descriptor, &one, 1, 0, RWF_NOWAIT) == 1;
}

TEST_F(LocalFilesTest, TheRingReadsEachRangeUpToTheEndOfTheFile) {
  std::string bytes;
  for (int i = 0; bytes.size() < 4000; ++i) bytes += Concat(i, ",");
  const Descriptor file(open(Write("data", bytes).c_str(), O_RDONLY));
  if (!AllowsRing(file.number())) GTEST_SKIP() << "no io_uring for this file";
  // The ring has 256 entries, and is used again from where it stopped.
  for (const size_t count : {4, 255, 256, 257, 700}) {
    constexpr size_t kSize = 10;
    std::string out(count * kSize, '.');
    std::vector<ReadRequest> requests;
    for (size_t i = 0; i < count; ++i)
      requests.push_back({7 * (count - i), kSize, &out[i * kSize]});
    ASSERT_TRUE(ReadCachedTogether(file.number(), requests.data(), count));
    for (const ReadRequest& each : requests) {
      ASSERT_EQ(std::string(each.out, each.read),
                bytes.substr(std::min(each.offset, bytes.size()), kSize));
    }
  }
}

TEST_F(LocalFilesTest, TheRingLeavesFewReadsAndFailedOnesToItsCaller) {
  const Descriptor readable(open(Write("data", "abcd").c_str(), O_RDONLY));
  const Descriptor unreadable(open(Write("other", "abcd").c_str(), O_WRONLY));
  std::string out = "....";
  ReadRequest requests[] = {{0, 1, &out[0]}, {1, 1, &out[1]}, {2, 1, &out[2]}, {3, 1, &out[3]}};
  EXPECT_FALSE(ReadCachedTogether(readable.number(), requests, 3));
  if (!AllowsRing(readable.number())) GTEST_SKIP() << "no io_uring for this file";
  ReadCachedTogether(unreadable.number(), requests, 4);
  for (const ReadRequest& each : requests) EXPECT_EQ(each.read, 0u);
  EXPECT_EQ(out, "....");
}

TEST_F(LocalFilesTest, AnEvictedDescriptorStaysOpenUntilItsReadEnds) {
  const ScopedLimits limits({0, 0, /*open_files=*/1});
  const std::string path = Write("data", "abc");
  CachedDescriptor first, second;
  first.Keep(std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY)));
  DescriptorRef in_use = first.Get();
  second.Keep(std::make_shared<Descriptor>(open(path.c_str(), O_RDONLY)));
  EXPECT_TRUE(!first.Get() && second.Get());
  EXPECT_EQ(OpenDescriptors(), 2u);
  in_use = nullptr;
  EXPECT_EQ(OpenDescriptors(), 1u);
}

TEST_F(LocalFilesTest, ManyFilesAreReadWithinTheLimit) {
  const ScopedLimits limits({0, 0, /*open_files=*/3});
  std::vector<FileRef> files;
  for (char name = 'a'; name <= 'j'; ++name) files.push_back(Open({name}, {name}));
  for (size_t i = 0; i < 3 * files.size(); ++i) {
    if (i == 20) SetLimits({0, 0, /*open_files=*/1});  // The next open applies it.
    char byte = 0;
    ASSERT_TRUE(files[i % files.size()]->ReadExactly(0, 1, &byte).ok());
    EXPECT_EQ(byte, static_cast<char>('a' + i % files.size()));
    EXPECT_LE(OpenDescriptors(), i < 25 ? 3u : 1u);
  }
  files.clear();
  EXPECT_EQ(OpenDescriptors(), 0u);
}

TEST_F(LocalFilesTest, AnEvictedFileMayGrowButNotBeReplacedOrRemoved) {
  const ScopedLimits limits({0, 0, /*open_files=*/1});
  const FileRef grown = Open("grown", "a"), replaced = Open("replaced", "b");
  const FileRef removed = Open("removed", "c"), last = Open("last", "d");
  std::ofstream(grown->path(), std::ios::app) << "more";
  fs::rename(Write("new", "x"), replaced->path());
  fs::remove(removed->path());
  char byte = 0;
  EXPECT_TRUE(grown->ReadExactly(0, 1, &byte).ok());
  EXPECT_EQ(byte, 'a');
  EXPECT_EQ(replaced->ReadExactly(0, 1, &byte).code(), Code::kFailedPrecondition);
  EXPECT_EQ(removed->ReadExactly(0, 1, &byte).code(), Code::kNotFound);
}

}  // namespace
}  // namespace dataops
