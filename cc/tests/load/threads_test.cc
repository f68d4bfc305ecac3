// The threaded readers against their single-threaded selves, with cancellation. Meant for TSan too.
#include <gtest/gtest.h>

#include <algorithm>

#include "cc/core/base/random.h"
#include "cc/core/load/loader.h"
#include "cc/core/reader/record_reader.h"
#include "cc/tests/fake_files.h"

namespace dataops {
namespace {

using Records = std::vector<std::string>;

class ThreadsTest : public testing::TestWithParam<Compression> {
 protected:
  void SetUp() override {
    for (int file = 0; file < 9; ++file) {
      Records own;
      for (int i = 0; i < file * 60; ++i) own.push_back(Concat(file, "/", i, std::string(i, '.')));
      records_.insert(records_.end(), own.begin(), own.end());
      paths_.push_back(Concat("data", file));
      files_.Put(paths_.back(), Compressed(GetParam(), Framed(own)), {/*longest_read=*/5000});
    }
    index_.folder = "indexes";
    std::vector<FileSummary::Row> rows;
    ASSERT_TRUE(IndexStore(files_, index_)
                    .Survey(paths_, SurveyDepth::kBuild, true, NeverCancelled, &rows)
                    .ok());
    std::vector<int64_t> numbers;
    for (const auto& row : rows) numbers.insert(numbers.end(), row.begin(), row.end());
    ASSERT_TRUE(Manifest::Create(paths_, numbers.data(), numbers.size(), manifest_.get()).ok());
  }

  // Says yes now and then. Every call that it cancels is tried again.
  Cancelled Sometimes() {
    return [this] { return random_.Below(20) == 0; };
  }

  Records LoadAll(Shuffle shuffle, size_t threads, const Cancelled& cancelled,
                  std::vector<Status>* errors = nullptr) {
    std::shared_ptr<const LoadPlan> plan;
    EXPECT_TRUE(LoadPlan::Create(manifest_, {/*batch_size=*/7}, {shuffle, 1, 40'000}, &plan).ok());
    const auto finish = [](const RecordBatch& batch, const auto&, std::any* product) {
      *product = Records(batch.records.begin(), batch.records.end());
      return Status();
    };
    Loader loader(files_, plan, {index_, {}, threads, finish});
    loader.Request({0, plan->schedule().batches()});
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
    if (GetParam() != Compression::kNone) return {Shuffle::kNone, Shuffle::kWindow};
    return {Shuffle::kNone, Shuffle::kWindow, Shuffle::kGlobal};
  }

  FakeFiles files_;
  std::vector<std::string> paths_;
  Records records_;
  IndexOptions index_;
  const std::shared_ptr<Manifest> manifest_ = std::make_shared<Manifest>();
  Random random_{5};
};

TEST_P(ThreadsTest, TheReaderLosesNothingWhenCancelled) {
  for (const size_t files_in_turn : {1, 4}) {
    ReaderOptions options;
    options.files_in_turn = files_in_turn;
    options.block_bytes = 4096;
    RecordReader reader(files_, options);
    size_t next = 0;
    const auto next_file = [&](std::optional<FileName>* name) {
      if (next < paths_.size()) *name = {FileName::kUnlisted, paths_[next++]};
      return Status();
    };
    RecordBatch batch;
    Status status;
    do {
      status = reader.Read({next_file, Sometimes()}, records_.size() + 1, &batch);
    } while (status.code() == Code::kCancelled);
    ASSERT_TRUE(status.ok());
    ASSERT_EQ(batch.records.size(), records_.size());
    EXPECT_TRUE(std::is_permutation(records_.begin(), records_.end(), batch.records.begin()));
    EXPECT_EQ(std::equal(records_.begin(), records_.end(), batch.records.begin()),
              files_in_turn == 1);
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
  files_.Put(paths_[3], "replaced");
  for (const Shuffle shuffle : Shuffles()) {
    std::vector<Status> errors;
    EXPECT_EQ(LoadAll(shuffle, 2, NeverCancelled, &errors).size(), records_.size() - 180);
    ASSERT_FALSE(errors.empty());
    EXPECT_EQ(errors.front().message().find("data3: the file has changed"), 0u);
  }
}

INSTANTIATE_TEST_SUITE_P(Encodings, ThreadsTest,
                         testing::Values(Compression::kNone, Compression::kGzip));

}  // namespace

}  // namespace dataops
