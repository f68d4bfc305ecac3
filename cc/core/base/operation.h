// Work in flight, such as a read.
//
// Whatever would have to wait for storage returns Pending() and offers the operation that it
// awaits. Its caller asks again when that is done, and is free until then.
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

// A subclass holds the results, which belong to the worker until done(). Thread-safe.
class Operation {
 public:
  virtual ~Operation() = default;

  bool done() const { return done_.load(std::memory_order_acquire); }
  const Status& status() const { return status_; }  // Once it is done.

  // Does nothing if it is done already, so look at done() afterwards.
  void WhenDone(Waker waker);
  void Finish(Status status);

  // Blocks until it is done, and returns its status.
  Status Await(const Cancelled& cancelled);
  // The same inside a read, whose time is not a consumer's waiting.
  Status Block(const Cancelled& cancelled = NeverCancelled);

 private:
  std::atomic<bool> done_ = false;
  Status status_;
  std::mutex mutex_;
  std::vector<Waker> wakers_;
};

using OperationRef = std::shared_ptr<Operation>;

inline bool IsUnderWay(const OperationRef& operation) { return operation && !operation->done(); }

// Finishes `operation` with the result of `call`, on a waiting thread. If nobody holds the
// operation by then, the call is left out. It may outlive its caller, so it must own all else that
// it uses.
void RunAside(const OperationRef& operation, std::function<Status()> call);

// Runs `call` aside for 0 to count - 1, with more at once the longer each takes, and returns the
// first error in that order. Items after a failed one may be left out.
Status ForEachAside(size_t count, std::function<Status(size_t)> call, const Cancelled& cancelled);

}  // namespace dataops

#endif  // CC_CORE_BASE_OPERATION_H_
