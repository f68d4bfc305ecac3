// The queue of requests to buckets. The test takes the part of Python's threads.
#include "cc/core/io/remote_calls.h"

#include <gtest/gtest.h>

#include <future>

namespace dataops {
namespace {

struct TestRead {
  explicit TestRead(size_t size) : bytes(size + 1, '.') {
    call->kind = RemoteCall::Kind::kRead;
    call->path = "object";
    call->size = size;
    call->out = bytes.data();
    call->operation = operation;
    SubmitRemoteCall(call);
  }

  std::string bytes;  // With one that must stay untouched.
  OperationRef operation = std::make_shared<Operation>();
  const RemoteCallRef call = std::make_shared<RemoteCall>();
};

class RemoteCallsTest : public testing::Test {
  void SetUp() override { SetServingRemoteCalls(true); }
  void TearDown() override { SetServingRemoteCalls(false); }
};

TEST_F(RemoteCallsTest, AReadArrivesInPartsAndStaysWithinItsRange) {
  TestRead reading(5);
  ASSERT_EQ(TakeRemoteCall(), reading.call);
  EXPECT_TRUE(FillRemoteCall(*reading.call, 0, "ab"));
  EXPECT_TRUE(FillRemoteCall(*reading.call, 2, "cdefg"));
  EXPECT_TRUE(FillRemoteCall(*reading.call, 5, "h"));
  EXPECT_FALSE(reading.operation->done());
  AnswerRemoteCall(*reading.call, {}, {});
  EXPECT_TRUE(reading.operation->done() && reading.operation->status().ok());
  EXPECT_EQ(reading.bytes, "abcde.");
}

TEST_F(RemoteCallsTest, OnlyTheFirstAnswerCounts) {
  TestRead reading(1);
  reading.call->deliver = [](std::string_view text) { return Error(Code::kDataLoss, text); };
  AnswerRemoteCall(*TakeRemoteCall(), {}, "first");
  EXPECT_FALSE(FillRemoteCall(*reading.call, 0, "x"));
  AnswerRemoteCall(*reading.call, {}, "second");
  EXPECT_EQ(reading.operation->status().message(), "first");
  EXPECT_EQ(reading.bytes, "..");
}

TEST_F(RemoteCallsTest, AnErrorIsPassedOnAndNothingDelivered) {
  TestRead reading(1);
  reading.call->deliver = [](std::string_view) { return Status(); };
  AnswerRemoteCall(*TakeRemoteCall(), Status(Code::kNotFound, "gone"), {});
  EXPECT_EQ(reading.operation->status().code(), Code::kNotFound);
}

TEST_F(RemoteCallsTest, CallsThatNobodyAwaitsAreSkippedOrCutShort) {
  TestRead skipped(1), begun(1);
  skipped.operation = nullptr;
  ASSERT_EQ(TakeRemoteCall(), begun.call);
  begun.operation = nullptr;
  EXPECT_FALSE(FillRemoteCall(*begun.call, 0, "x"));
  EXPECT_EQ(begun.bytes, "..");
}

TEST_F(RemoteCallsTest, AnOverdueReadIsHandedOutAgainButNoWrite) {
  TestRead writing(1), overdue(1), fresh(1), last(1);
  writing.call->kind = RemoteCall::Kind::kWrite;
  for (const TestRead* each : {&writing, &overdue}) {
    ASSERT_EQ(TakeRemoteCall(), each->call);
    each->call->started -= std::chrono::hours(1);
  }
  EXPECT_EQ(TakeRemoteCall(), overdue.call);
  EXPECT_EQ(TakeRemoteCall(), fresh.call);  // Each repeat waits twice as long.
  AnswerRemoteCall(*fresh.call, {}, {});
  EXPECT_EQ(TakeRemoteCall(), last.call);
}

TEST_F(RemoteCallsTest, TheEndOfServingFailsEveryCall) {
  TestRead taken(1), queued(1);
  ASSERT_EQ(TakeRemoteCall(), taken.call);
  SetServingRemoteCalls(false);
  TestRead late(1);
  for (const TestRead* each : {&taken, &queued, &late})
    EXPECT_EQ(each->operation->Block().code(), Code::kFailedPrecondition);
}

TEST_F(RemoteCallsTest, AnIdleThreadWakesForACallAndForTheEnd) {
  std::future<RemoteCallRef> taken = std::async(std::launch::async, TakeRemoteCall);
  TestRead reading(1);
  EXPECT_EQ(taken.get(), reading.call);
  AnswerRemoteCall(*reading.call, {}, {});
  taken = std::async(std::launch::async, TakeRemoteCall);
  SetServingRemoteCalls(false);
  EXPECT_EQ(taken.get(), nullptr);
}

}  // namespace
}  // namespace dataops
