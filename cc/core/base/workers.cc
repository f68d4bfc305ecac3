#include "cc/core/base/workers.h"

#include <algorithm>
#include <condition_variable>
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

struct Workers::Shared : Mutex, std::enable_shared_from_this<Shared> {
  Shared(size_t max_helpers, DoTask do_task)
      : max_helpers(max_helpers), do_task(std::move(do_task)) {}

  void Wake() {
    if (queued || stopping || helpers >= std::min(max_helpers, ThreadPool::Compute().limit()))
      return;
    queued = calls_helper = true;
  }

  void Unlock() {
    const bool notifies = std::exchange(has_changed, false);
    const bool calls = std::exchange(calls_helper, false);
    mutex.unlock();
    if (notifies) changed.notify_all();
    if (!calls || ThreadPool::Compute().Submit([self = shared_from_this()] { self->Help(); }))
      return;
    const std::lock_guard guard(mutex);
    queued = false;
  }

  // It may return early.
  void Sleep() {
    if (has_changed || calls_helper) {
      Unlock();
      return mutex.lock();
    }
    std::unique_lock held(mutex, std::adopt_lock);
    changed.wait_for(held, kCancellationPoll);
    held.release();
  }

  void Help() {
    const Cancelled stopped = [this] { return stopping.load(); };
    Lock lock(*this);
    queued = false;
    ++helpers;
    bool yields = false;
    while (!yields && !stopping && do_task(lock, stopped)) {
      has_changed = true;
      yields = ThreadPool::Compute().backlogged();  // Other readers need the thread too.
    }
    --helpers;
    if (yields) Wake();
    if (stopping) has_changed = true;
  }

  const size_t max_helpers;
  const DoTask do_task;
  std::mutex mutex;
  std::condition_variable changed;
  size_t helpers = 0;                              // That are at work.
  bool queued = false;                             // Another is on its way.
  bool has_changed = false, calls_helper = false;  // For Unlock.
  std::atomic<bool> stopping = false;
};

void Workers::Mutex::lock() { static_cast<Shared*>(this)->mutex.lock(); }

void Workers::Mutex::unlock() { static_cast<Shared*>(this)->Unlock(); }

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
  Wait(lock, [this] { return shared_->helpers == 0; });
}

Status Workers::CheckProcess() const {
  if (generation_ == ForkGeneration()) return {};
  return Status(Code::kFailedPrecondition,
                "this iterator was made before a fork; make a new one in the child process");
}

Workers::Lock Workers::Acquire() { return Lock(*shared_); }

void Workers::Wake() { shared_->Wake(); }

void Workers::WakeAfter(Operation& operation) {
  operation.WhenDone([shared = shared_] {
    const Lock lock(*shared);
    shared->has_changed = true;
    shared->Wake();
  });
}

Waker Workers::Locked(std::function<void()> action) {
  return [shared = shared_, action = std::move(action)] {
    const Lock lock(*shared);
    if (shared->stopping) return;
    action();
    shared->has_changed = true;
  };
}

Status Workers::Await(Lock& lock, const std::function<bool()>& ready, const Cancelled& cancelled) {
  while (!ready()) {
    if (shared_->do_task(lock, cancelled)) {
      if (ready()) break;
    } else if (!ready()) {
      const Stopwatch waiting(Stat::kWaiting);
      shared_->Sleep();
    }
    lock.unlock();  // Asking may take the GIL.
    const bool gives_up = cancelled();
    lock.lock();
    if (gives_up) return CancelledError();
  }
  return {};
}

void Workers::Wait(Lock&, const std::function<bool()>& ready) {
  while (!ready()) shared_->Sleep();
}

}  // namespace dataops
