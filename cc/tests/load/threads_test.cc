// The threaded readers against their single-threaded selves, with cancellation and unruly storage.
// Meant for TSan too.
#include <gtest/gtest.h>

#include <algorithm>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/index/indexing.h"
#include "cc/core/load/loader.h"
#include "cc/core/reader/record_reader.h"
#include "cc/tests/unruly_files.h"

namespace dataops {
namespace {

using Records = std::vector<std::string>;

// Its files throw std::bad_alloc from one read, as Gatherer does if it gets no block.
class ShortOfMemory final : public FileSystem {
 public:
  explicit ShortOfMemory(FileSystemRef inner) : inner_(std::move(inner)) {}

  Status Open(const std::string& path, FileRef* file) const override {
    DATAOPS_RETURN_IF_ERROR(inner_->Open(path, file));
    if (path == "data3") *file = std::make_shared<Throwing>(*file, throws_);
    return {};
  }
  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    return inner_->Publish(paths, bytes);
  }

 private:
  using Flag = std::shared_ptr<std::atomic<bool>>;

  struct Throwing final : File {
    Throwing(FileRef inner, Flag throws)
        : File(inner->path(), inner->info()), inner(std::move(inner)), throws(std::move(throws)) {}

    void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const override {
      if (throws->exchange(false)) throw std::bad_alloc();
      inner->ReadCached(requests, count, latency);
    }
    Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
      return inner->Read(offset, size, out, read);
    }

    const FileRef inner;
    const Flag throws;
  };

  const FileSystemRef inner_;
  const Flag throws_ = std::make_shared<std::atomic<bool>>(true);
};

class ThreadsTest : public testing::TestWithParam<Compression> {
 protected:
  void TearDown() override { SetLimits(usual_); }

  void SetUp() override {
    SetLimits({/*threads=*/5});
    for (int file = 0; file < 9; ++file) {
      Records own;
      for (int i = 0; i < file * 60; ++i) own.push_back(Concat(file, "/", i, std::string(i, '.')));
      records_.insert(records_.end(), own.begin(), own.end());
      paths_.push_back(Concat("data", file));
      fakes_->Put(paths_.back(), Compressed(GetParam(), Framed(own)), {/*longest_read=*/5000});
    }
    index_.folder = "indexes";
    std::vector<FileSummary::Row> rows;
    ASSERT_TRUE(
        IndexFiles({files_, index_}, paths_, IndexMode::kBuild, true, NeverCancelled, &rows).ok());
    std::vector<int64_t> numbers;
    for (const auto& row : rows) numbers.insert(numbers.end(), row.begin(), row.end());
    ASSERT_TRUE(Manifest::Create(paths_, numbers.data(), numbers.size(), manifest_.get()).ok());
  }

  // Says yes now and then. Every call that it cancels is tried again.
  Cancelled Sometimes() {
    return [this] { return random_.Below(20) == 0; };
  }

  std::unique_ptr<Loader> NewLoader(Shuffle shuffle, size_t threads,
                                    const ScheduleOptions& schedule = {/*batch_size=*/7}) {
    std::shared_ptr<const LoadPlan> plan;
    EXPECT_TRUE(LoadPlan::Create(manifest_, schedule, {shuffle, 1, 40'000}, &plan).ok());
    const auto parse = [](const RecordBatch& batch, const auto&, std::any* product, uint64_t*) {
      *product = Records(batch.records.begin(), batch.records.end());
      return Status();
    };
    auto loader =
        std::make_unique<Loader>(files_, plan, LoaderOptions{index_, {}, threads, {parse}});
    loader->Request({0, plan->schedule().batches()});
    return loader;
  }

  Records LoadAll(Shuffle shuffle, size_t threads, const Cancelled& cancelled,
                  std::vector<Status>* errors = nullptr) {
    return Drain(*NewLoader(shuffle, threads), cancelled, errors);
  }

  Records ReadAll(size_t cycle_length, const Cancelled& cancelled,
                  std::vector<Status>* errors = nullptr) {
    ReaderOptions options;
    options.cycle_length = cycle_length;
    options.block_bytes = 4096;
    RecordReader reader(files_, options);
    size_t next = 0;
    const auto next_file = [&](std::optional<FileName>* name) {
      if (next < paths_.size()) *name = {FileName::kUnlisted, paths_[next++]};
      return Status();
    };
    RecordBatch batch;
    for (Status status;
         !(status = reader.Read({next_file, cancelled}, records_.size() + 1, &batch)).ok();) {
      if (status.code() == Code::kCancelled) continue;
      EXPECT_NE(errors, nullptr) << status.message();
      if (errors != nullptr) errors->push_back(status);
    }
    return {batch.records.begin(), batch.records.end()};
  }

  static Records Drain(Loader& loader, const Cancelled& cancelled,
                       std::vector<Status>* errors = nullptr) {
    Records loaded;
    while (loader.HasRequests()) {
      std::any product;
      const Status status = loader.Next(cancelled, &product);
      if (status.ok()) {
        for (std::string& record : std::any_cast<Records&>(product)) loaded.push_back(record);
      } else if (status.code() != Code::kCancelled) {
        EXPECT_NE(errors, nullptr) << status.message();
        if (errors != nullptr) errors->push_back(status);
      }
    }
    return loaded;
  }

  std::vector<Shuffle> Shuffles() const {
    if (GetParam() != Compression::kNone)
      return {Shuffle::kNone, Shuffle::kInterleaved, Shuffle::kStriped};
    return {Shuffle::kNone, Shuffle::kInterleaved, Shuffle::kStriped, Shuffle::kGlobal};
  }

  const std::shared_ptr<FakeFiles> fakes_ = std::make_shared<FakeFiles>();
  FileSystemRef files_ = fakes_;
  std::vector<std::string> paths_;
  Records records_;
  IndexOptions index_;
  const std::shared_ptr<Manifest> manifest_ = std::make_shared<Manifest>();
  const Limits usual_{ThreadLimit(), MemoryLimit()};
  Random random_{5};
};

TEST_P(ThreadsTest, TheReaderLosesNothingWhenCancelled) {
  for (const size_t cycle_length : {1, 4}) {
    const Records read = ReadAll(cycle_length, Sometimes());
    EXPECT_TRUE(std::is_permutation(records_.begin(), records_.end(), read.begin(), read.end()));
    EXPECT_EQ(read == records_, cycle_length == 1);
  }
}

TEST_P(ThreadsTest, TheOrderOfLoadIgnoresThreadsAndCancellation) {
  for (const Shuffle shuffle : Shuffles()) {
    const Records alone = LoadAll(shuffle, 0, NeverCancelled);
    EXPECT_EQ(alone == records_, shuffle == Shuffle::kNone);
    EXPECT_EQ(LoadAll(shuffle, 4, Sometimes()), alone);
  }
}

TEST_P(ThreadsTest, LoadBuildsTheIndexesThatItLacks) {
  index_.folder = "elsewhere";
  EXPECT_EQ(LoadAll(Shuffle::kNone, 4, NeverCancelled), records_);
}

TEST_P(ThreadsTest, AnUnreadableFileCostsOnlyItsOwnRecords) {
  fakes_->Put(paths_[3], "replaced");
  for (const Shuffle shuffle : Shuffles()) {
    std::vector<Status> errors;
    EXPECT_EQ(LoadAll(shuffle, 2, NeverCancelled, &errors).size(), records_.size() - 180);
    ASSERT_FALSE(errors.empty());
    EXPECT_EQ(errors.front().message().find("data3: the file has changed"), 0u);
  }
}

TEST_P(ThreadsTest, NoResultDependsOnHowReadsComplete) {
  const ScheduleOptions sharded{/*batch_size=*/7, /*epochs=*/2, /*start=*/21, /*pipeline=*/1,
                                /*pipelines=*/3};
  const auto everything = [&](size_t threads, const Cancelled& cancelled) {
    std::vector<Records> results = {ReadAll(1, cancelled), ReadAll(4, cancelled)};
    for (const Shuffle shuffle : Shuffles()) {
      results.push_back(LoadAll(shuffle, threads, cancelled));
      results.push_back(Drain(*NewLoader(shuffle, threads, sharded), cancelled));
    }
    return results;
  };
  const std::vector<Records> expected = everything(0, NeverCancelled);
  for (uint64_t seed = 0; seed < 6; ++seed) {
    UnrulyStorage storage(seed);
    files_ = storage.Over(fakes_);
    SetLimits({0, seed % 2 == 0 ? usual_.memory_bytes : 1 << 20});
    EXPECT_EQ(everything(seed % 3 * 2, Sometimes()), expected) << seed;
    std::vector<FileSummary::Row> rows;
    ASSERT_TRUE(
        IndexFiles({files_, index_}, paths_, IndexMode::kBuild, true, NeverCancelled, &rows).ok());
    for (size_t i = 0; i < rows.size(); ++i) EXPECT_EQ(rows[i], manifest_->summary(i).ToRow());
  }
}

TEST_P(ThreadsTest, APassingFailureCostsNoRecord) {
  std::vector<Records> expected;
  for (const Shuffle shuffle : Shuffles()) expected.push_back(LoadAll(shuffle, 0, NeverCancelled));
  size_t reported = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    UnrulyStorage storage(seed);
    files_ = storage.Over(fakes_);
    std::vector<Status> errors;
    // Polling for cancellation is a convenient clock.
    uint64_t polls = 0;
    const auto fail_once = [&]() -> Cancelled {
      polls = 0;
      return [&] {
        if (polls++ == 3 * seed) storage.FailOnce();
        return false;
      };
    };
    EXPECT_EQ(ReadAll(1, fail_once(), &errors), records_);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(LoadAll(Shuffles()[i], 2, fail_once(), &errors), expected[i]);
    EXPECT_LE(errors.size(), 1 + expected.size());
    reported += errors.size();
  }
  EXPECT_GT(reported, 0u);
}

TEST_P(ThreadsTest, ALackOfMemoryCostsNoRecord) {
  for (const Shuffle shuffle : Shuffles()) {
    files_ = fakes_;
    const Records expected = LoadAll(shuffle, 0, NeverCancelled);
    files_ = std::make_shared<ShortOfMemory>(fakes_);
    std::vector<Status> errors;
    EXPECT_EQ(LoadAll(shuffle, 2, NeverCancelled, &errors), expected);
    ASSERT_EQ(errors.size(), 1u);
    EXPECT_EQ(errors[0].code(), Code::kResourceExhausted);
  }
}

TEST_P(ThreadsTest, ALastingFailureEndsAndIsNeverSilent) {
  Faults faults;
  faults.bad_byte = 700;
  FileRef file;
  ASSERT_TRUE(fakes_->Open(paths_[3], &file).ok());
  std::string bytes(file->size(), '\0');
  ASSERT_TRUE(file->ReadExactly(0, bytes.size(), bytes.data()).ok());
  fakes_->Put(paths_[3], bytes, faults);
  std::vector<Status> errors;
  EXPECT_GE(ReadAll(1, NeverCancelled, &errors).size(), records_.size() - 180);
  EXPECT_EQ(errors.size(), kMaxReadAttempts);
  for (const Shuffle shuffle : Shuffles()) {
    errors.clear();
    EXPECT_GE(LoadAll(shuffle, 2, NeverCancelled, &errors).size(), records_.size() - 180);
    EXPECT_GE(errors.size(), kMaxReadAttempts);
  }
}

TEST_P(ThreadsTest, StalledStorageHoldsUpNeitherCancellingNorDeletingNorOthers) {
  UnrulyStorage storage(0);
  storage.Stall(true);
  files_ = storage.Over(fakes_);
  std::vector<std::unique_ptr<Loader>> stalled;
  for (size_t i = 0; i < 6; ++i) {
    std::any product;
    int polls = 0;
    stalled.push_back(NewLoader(Shuffles()[i % Shuffles().size()], 4));
    EXPECT_EQ(stalled.back()->Next([&] { return ++polls > 4; }, &product).code(), Code::kCancelled);
  }
  files_ = fakes_;
  EXPECT_EQ(LoadAll(Shuffle::kNone, 4, NeverCancelled), records_);
  stalled.resize(1);
  storage.Stall(false);
  EXPECT_EQ(Drain(*stalled.front(), NeverCancelled), records_);
}

INSTANTIATE_TEST_SUITE_P(Encodings, ThreadsTest,
                         testing::Values(Compression::kNone, Compression::kGzip));

}  // namespace

}  // namespace dataops
