// Runs one consumer's tasks on the compute pool, under one lock. ReadAheadScheduler and FileWriter
// build on it.
#ifndef CC_CORE_BASE_WORKERS_H_
#define CC_CORE_BASE_WORKERS_H_

#include <functional>
#include <memory>
#include <mutex>

#include "cc/core/base/operation.h"
#include "cc/core/base/process.h"

namespace dataops {

// A consumer that would have to wait does tasks itself. So no core idles or is oversubscribed, a
// busy pool starves nobody, and everything still works with no threads at all.
class Workers {
 public:
  // Waking a thread is a system call, which takes longer than all else that a task does under the
  // lock. So that is put off until `unlock`.
  struct Mutex {
    void lock();
    void unlock();
  };
  using Lock = std::unique_lock<Mutex>;
  // Called with the lock held. Does one task inside Unlocked() and returns true, or returns false
  // if there is nothing to do. It must not throw.
  using DoTask = std::function<bool(Lock&, const Cancelled&)>;

  // Declare this last, so that it is destroyed first.
  Workers(size_t max_helpers, DoTask do_task);
  ~Workers();

  // A forked child cannot go on, since locks and operations may belong to threads that it lacks.
  Status CheckProcess() const;

  // Guards whatever the tasks and the consumer share.
  Lock Acquire();
  // Tells the pool that there may be a new task. Needs the lock.
  void Wake();
  // Looks for tasks again when `operation` is done.
  void WakeAfter(Operation& operation);
  // Calls `action` with the lock held and wakes the consumer, or does nothing after Stop.
  Waker Locked(std::function<void()> action);

  // Runs `work`, which returns a Status, without the lock.
  template <typename Work>
  Status Unlocked(Lock& lock, Work&& work) {
    Wake();
    lock.unlock();
    Status status = CatchOutOfMemory(work);
    lock.lock();
    return status;
  }

  // Works or waits until `ready`, which is called with the lock held.
  Status Await(Lock& lock, const std::function<bool()>& ready, const Cancelled& cancelled);
  // The same for a short wait, on tasks that are running. It takes no task itself.
  void Wait(Lock& lock, const std::function<bool()>& ready);

 protected:
  // Waits for the tasks that are running, but for no operation, and starts no more.
  void Stop();

 private:
  struct Shared;

  const uint64_t generation_ = ForkGeneration();
  std::shared_ptr<Shared> shared_;  // With the pool's queue and with operations.
};

}  // namespace dataops

#endif  // CC_CORE_BASE_WORKERS_H_
