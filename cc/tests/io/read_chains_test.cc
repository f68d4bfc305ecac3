#include "cc/core/io/read_chains.h"

#include <gtest/gtest.h>

#include <vector>

namespace dataops {

namespace {

// It ends only when the test lets it.
struct HeldRead : RangeRead {
  Operation begun, released;
};

Status Perform(RangeRead& read) {
  HeldRead& held = static_cast<HeldRead&>(read);
  held.begun.Finish({});
  return held.released.Block();
}

TEST(ReadChainsTest, ALongSequenceRunsAsSeveralThatEachKeepTheirOrder) {
  constexpr size_t kChains = 3, kReadsEach = 4;
  const ReadChains chains(Perform);
  std::vector<std::shared_ptr<HeldRead>> reads;
  for (size_t i = 0; i < kChains * kReadsEach; ++i) {
    const auto read = reads.emplace_back(std::make_shared<HeldRead>());
    read->size = ReadChains::kLongestChain / kReadsEach;
    read->offset = i * read->size;
    chains.Start(read);
  }

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  const Cancelled too_late = [&] { return std::chrono::steady_clock::now() > deadline; };
  for (size_t round = 0; round < kReadsEach; ++round) {
    for (size_t i = round; i < reads.size(); i += kReadsEach)
      EXPECT_TRUE(reads[i]->begun.Await(too_late).ok()) << i;
    for (size_t i = 0; i < reads.size(); ++i)
      EXPECT_EQ(reads[i]->begun.done(), i % kReadsEach <= round) << i;
    for (size_t i = round; i < reads.size(); i += kReadsEach) reads[i]->released.Finish({});
  }
  for (const auto& read : reads) EXPECT_TRUE(read->Block().ok());
}

}  // namespace

}  // namespace dataops
