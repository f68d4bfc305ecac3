// The future of an asynchronous call, such as an open or a read.
//
// Code on a compute thread never blocks on storage. It starts an Operation, returns Pending(), and
// exposes the operation as `awaited()`. Its caller does other work, and calls again once that is
// done.
#ifndef CC_CORE_BASE_OPERATION_H_
#define CC_CORE_BASE_OPERATION_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "cc/core/base/cancel.h"
#include "cc/core/base/status.h"

namespace dataops {

// Called on any thread, with no lock held. It must not throw.
using Waker = std::function<void()>;

// A subclass holds the results, which nobody else may touch before done(). Thread-safe.
class Operation {
 public:
  virtual ~Operation() = default;

  bool done() const { return done_.load(std::memory_order_acquire); }
  const Status& status() const { return status_; }  // Once it is done.

  // Does nothing if it is done already, so look at done() afterwards.
  void WhenDone(Waker waker);
  void Finish(Status status);

  // Blocks until it is done, and returns its status. The time counts as Stat::kWaiting.
  Status Await(const Cancelled& cancelled);
  // The same for an I/O thread, whose time does not count.
  Status Block(const Cancelled& cancelled = NeverCancelled);

 private:
  std::atomic<bool> done_ = false;
  Status status_;
  std::mutex mutex_;
  std::vector<Waker> wakers_;
};

using OperationRef = std::shared_ptr<Operation>;

inline bool IsInFlight(const OperationRef& operation) { return operation && !operation->done(); }

// Finishes `operation` with the result of `call`, on an I/O thread. If nobody holds the operation
// by then, the call is skipped. It may outlive its caller, so it must own all else that it uses.
void RunAsync(const OperationRef& operation, std::function<Status()> call);

// Runs `call` for 0 to count - 1 on I/O threads, with more at once if the calls are slow, and
// returns the error of the lowest index. Indexes above a failed one may be skipped.
Status ForEachAsync(size_t count, std::function<Status(size_t)> call, const Cancelled& cancelled);

}  // namespace dataops

#endif  // CC_CORE_BASE_OPERATION_H_
