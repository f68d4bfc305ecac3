#include "cc/core/base/workers.h"

#include <algorithm>
#include <condition_variable>

#include "cc/core/base/stats.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

struct Workers::Shared : std::enable_shared_from_this<Shared> {
  Shared(size_t max_helpers, DoTask do_task)
      : max_helpers(max_helpers), do_task(std::move(do_task)) {}

  void Wake() {
    ThreadPool& pool = ThreadPool::Compute();
    if (queued || stopping || helpers >= std::min(max_helpers, pool.limit())) return;
    queued = pool.Submit([self = shared_from_this()] { self->Help(); });
  }

  void Help() {
    const Cancelled stopped = [this] { return stopping.load(); };
    Lock lock(mutex);
    queued = false;
    ++helpers;
    bool yields = false;
    while (!yields && !stopping && do_task(lock, stopped)) {
      changed.notify_all();
      yields = ThreadPool::Compute().backlogged();  // Other readers need the thread too.
    }
    --helpers;
    if (yields) Wake();
    if (stopping) changed.notify_all();
  }

  const size_t max_helpers;
  const DoTask do_task;
  std::mutex mutex;
  std::condition_variable changed;
  size_t helpers = 0;   // That are at work.
  bool queued = false;  // Another is on its way.
  std::atomic<bool> stopping = false;
};

Workers::Workers(size_t max_helpers, DoTask do_task)
    : shared_(std::make_shared<Shared>(max_helpers, std::move(do_task))) {}

Workers::~Workers() {
  if (generation_ != ForkGeneration()) {
    // Destroying a condition variable would wait for the parent's threads.
    new (std::nothrow) std::shared_ptr<Shared>(std::move(shared_));
    return;
  }
  Stop();
}

void Workers::Stop() {
  if (generation_ != ForkGeneration()) return;
  Lock lock = Acquire();
  shared_->stopping = true;
  shared_->changed.wait(lock, [this] { return shared_->helpers == 0; });
}

Status Workers::CheckProcess() const {
  if (generation_ == ForkGeneration()) return {};
  return Status(Code::kFailedPrecondition,
                "this iterator was made before a fork; make a new one in the child process");
}

Workers::Lock Workers::Acquire() { return Lock(shared_->mutex); }

void Workers::Wake() { shared_->Wake(); }

void Workers::WakeAfter(Operation& operation) {
  operation.WhenDone([shared = shared_] {
    const Lock lock(shared->mutex);
    shared->changed.notify_all();
    shared->Wake();
  });
}

Waker Workers::Locked(std::function<void()> action) {
  return [shared = shared_, action = std::move(action)] {
    const Lock lock(shared->mutex);
    if (shared->stopping) return;
    action();
    shared->changed.notify_all();
  };
}

Status Workers::Await(Lock& lock, const std::function<bool()>& ready, const Cancelled& cancelled) {
  while (!ready()) {
    if (shared_->do_task(lock, cancelled)) {
      if (ready()) break;
    } else if (!ready()) {
      const Stopwatch waiting(Stat::kWaiting);
      shared_->changed.wait_for(lock, kCancellationPoll);
    }
    lock.unlock();  // Asking may take the GIL.
    const bool gives_up = cancelled();
    lock.lock();
    if (gives_up) return CancelledError();
  }
  return {};
}

}  // namespace dataops
