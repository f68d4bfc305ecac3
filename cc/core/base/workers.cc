#include "cc/core/base/workers.h"

#include <sched.h>

#include <algorithm>
#include <chrono>

namespace dataops {

size_t CoreCount() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1u, std::thread::hardware_concurrency());
}

// Beyond this many, storage is the limit.
size_t FilesAtOnce() { return std::min<size_t>(CoreCount(), 16); }

Workers::~Workers() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  task_offered_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::Wake() {
  if (idle_threads_ > 0) {
    task_offered_.notify_one();
  } else if (threads_.size() < max_threads_ && !stopping_) {
    try {
      threads_.emplace_back(&Workers::RunThread, this);
      ++idle_threads_;
    } catch (const std::exception&) {
      max_threads_ = threads_.size();  // The system has no more; the consumer does the rest.
    }
  }
}

Status Workers::Await(Lock& lock, const std::function<bool()>& ready, const Cancelled& cancelled) {
  constexpr std::chrono::milliseconds kCancellationPoll(50);
  while (!ready()) {
    if (cancelled()) return CancelledError();
    if (!do_task_(lock, cancelled)) task_done_.wait_for(lock, kCancellationPoll);
  }
  return {};
}

void Workers::RunThread() {
  const Cancelled stopping = [this] { return stopping_.load(); };
  Lock lock(mutex_);
  while (!stopping_) {
    --idle_threads_;
    const bool worked = do_task_(lock, stopping);
    ++idle_threads_;
    if (worked) {
      task_done_.notify_one();
    } else {
      task_offered_.wait(lock);
    }
  }
}

Status ForEachInParallel(size_t count, size_t threads,
                         const std::function<Status(size_t, const Cancelled&)>& work,
                         const Cancelled& cancelled) {
  size_t next = 0, running = 0;
  Status first_error;
  Workers workers(std::max<size_t>(std::min(count, threads), 1) - 1,
                  [&](Workers::Lock& lock, const Cancelled& stop) {
                    if (next >= count) return false;
                    const size_t item = next++;
                    ++running;
                    Status status = workers.Unlocked(lock, [&] { return work(item, stop); });
                    --running;
                    if (!status.ok() && item < count) {
                      count = item;
                      first_error = std::move(status);
                    }
                    return true;
                  });
  Workers::Lock lock = workers.Acquire();
  DATAOPS_RETURN_IF_ERROR(
      workers.Await(lock, [&] { return next >= count && running == 0; }, cancelled));
  return first_error;
}

}  // namespace dataops
