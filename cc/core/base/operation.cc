#include "cc/core/base/operation.h"

#include <algorithm>
#include <condition_variable>

#include "cc/core/base/limits.h"
#include "cc/core/base/stats.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

namespace {

// Hands out the items of ForEachAsync to I/O threads.
class ParallelLoop final : public Operation {
 public:
  ParallelLoop(size_t count, std::function<Status(size_t)> call)
      : call_(std::move(call)), end_(count) {}

  static void Add(const std::shared_ptr<ParallelLoop>& loop, size_t more) {
    const auto run = [weak = std::weak_ptr(loop)] {
      for (auto held = weak.lock(); held && DoOne(held); held = weak.lock()) held = nullptr;
    };
    // Some threads are left to the readers that are running.
    const size_t most = ThreadPool::Io().limit() * 3 / 4;
    for (; more > 0 && loop->threads_++ < most; --more) {
      if (!ThreadPool::Io().Submit(run)) return run();
    }
  }

  void Abandon() {
    const std::lock_guard lock(mutex_);
    end_ = 0;
  }

 private:
  static bool DoOne(const std::shared_ptr<ParallelLoop>& self) {
    constexpr std::chrono::milliseconds kSlowItem(3);
    std::unique_lock lock(self->mutex_);
    if (self->next_ >= self->end_) return false;
    const size_t item = self->next_++;
    ++self->running_;
    lock.unlock();
    const auto start = std::chrono::steady_clock::now();
    Status status = CatchOutOfMemory([&] { return self->call_(item); });
    const bool slow = std::chrono::steady_clock::now() - start > kSlowItem;
    lock.lock();
    if (!status.ok() && item < self->end_) {
      self->end_ = item;
      self->first_error_ = std::move(status);
    }
    const size_t left = self->end_ - std::min(self->next_, self->end_);
    const bool last = --self->running_ == 0 && left == 0;
    lock.unlock();
    if (last) self->Finish(self->first_error_);
    if (slow) Add(self, left);
    return left > 0;
  }

  const std::function<Status(size_t)> call_;
  std::atomic<size_t> threads_ = 0;
  std::mutex mutex_;
  size_t next_ = 0;
  size_t end_;
  size_t running_ = 0;
  Status first_error_;
};

}  // namespace

void Operation::WhenDone(Waker waker) {
  const std::lock_guard lock(mutex_);
  if (!done()) wakers_.push_back(std::move(waker));
}

void Operation::Finish(Status status) {
  std::unique_lock lock(mutex_);
  status_ = std::move(status);
  done_.store(true, std::memory_order_release);
  const std::vector<Waker> wakers = std::move(wakers_);
  lock.unlock();
  for (const Waker& wake : wakers) wake();
}

Status Operation::Await(const Cancelled& cancelled) {
  if (done()) return status_;
  const Stopwatch waiting(Stat::kWaiting);
  return Block(cancelled);
}

Status Operation::Block(const Cancelled& cancelled) {
  struct Signal {
    std::mutex mutex;
    std::condition_variable finished;
  };
  const auto signal = std::make_shared<Signal>();
  WhenDone([signal] {
    const std::lock_guard lock(signal->mutex);
    signal->finished.notify_one();
  });
  while (!cancelled()) {
    std::unique_lock lock(signal->mutex);
    if (signal->finished.wait_for(lock, kCancellationPoll, [this] { return done(); }))
      return status_;
  }
  return CancelledError();
}

void RunAsync(const OperationRef& operation, std::function<Status()> call) {
  const std::function<void()> run = [weak = std::weak_ptr(operation), call = std::move(call)] {
    if (const OperationRef held = weak.lock()) held->Finish(CatchOutOfMemory(call));
  };
  if (!ThreadPool::Io().Submit(run)) run();
}

Status ForEachAsync(size_t count, std::function<Status(size_t)> call, const Cancelled& cancelled) {
  if (count == 0) return {};
  const auto loop = std::make_shared<ParallelLoop>(count, std::move(call));
  ParallelLoop::Add(loop, std::min(count, ThreadLimit()));
  const Status status = loop->Await(cancelled);
  loop->Abandon();
  return status;
}

}  // namespace dataops
