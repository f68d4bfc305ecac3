// Threads that work ahead of one consumer.
#ifndef CC_CORE_BASE_WORKERS_H_
#define CC_CORE_BASE_WORKERS_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "cc/core/base/cancel.h"

namespace dataops {

// The cores that this process may run on.
size_t CoreCount();

// How many files are worth working on at once.
size_t FilesAtOnce();

// A consumer that would have to wait does tasks itself. So no core idles or is oversubscribed, few
// threads ever need waking, and everything still works with no threads at all.
class Workers {
 public:
  using Lock = std::unique_lock<std::mutex>;
  // Called with the lock held. Does one task inside Unlocked() and returns true, or returns false
  // if there is nothing to do. It must not throw.
  using DoTask = std::function<bool(Lock&, const Cancelled&)>;

  // Threads start when they are first needed. Declare this last, so that it is destroyed first.
  Workers(size_t max_threads, DoTask do_task)
      : max_threads_(max_threads), do_task_(std::move(do_task)) {}
  ~Workers();

  // Guards whatever the tasks and the consumer share.
  Lock Acquire() { return Lock(mutex_); }
  // Tells the threads that there may be a new task. Needs the lock.
  void Wake();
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

 private:
  void RunThread();

  size_t max_threads_;
  const DoTask do_task_;
  std::mutex mutex_;
  std::condition_variable task_offered_;
  std::condition_variable task_done_;
  std::vector<std::thread> threads_;
  size_t idle_threads_ = 0;
  std::atomic<bool> stopping_ = false;
};

// Calls `work` for 0 to count - 1 on up to `threads` threads, and returns the first error in that
// order. Items after a failed one may be left out.
Status ForEachInParallel(size_t count, size_t threads,
                         const std::function<Status(size_t, const Cancelled&)>& work,
                         const Cancelled& cancelled);

}  // namespace dataops

#endif  // CC_CORE_BASE_WORKERS_H_
