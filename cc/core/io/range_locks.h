// Locks on ranges of numbers, which hold among threads and processes alike. The kernel frees them
// when their process dies. The disk cache claims blocks with them.
#ifndef CC_CORE_IO_RANGE_LOCKS_H_
#define CC_CORE_IO_RANGE_LOCKS_H_

#include <chrono>
#include <cstdint>

#include "cc/core/io/descriptor.h"

namespace dataops {

// For one thread at a time. Where locking fails, every lock is granted, so they may only save work.
class RangeLocks {
 public:
  using Clock = std::chrono::steady_clock;
  // Numbers are below 2^63.
  struct Span {
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  // Opens the file `name` in `folder` anew, since locks belong to an opening.
  RangeLocks(const Descriptor& folder, const char* name);
  // A forked child may have the descriptor too, so closing it would not be enough.
  ~RangeLocks() { Unlock({}); }

  // Locks the first stretch of `span` that nobody else has, and returns it. It may be empty.
  Span LockFree(Span span);
  // These two return false if another still has `number` at the deadline.
  bool AwaitFree(uint64_t number, Clock::time_point deadline) const;
  bool Lock(uint64_t number, Clock::time_point deadline);
  // `{}` stands for all.
  void Unlock(Span span);

 private:
  const Descriptor file_;
};

}  // namespace dataops

#endif  // CC_CORE_IO_RANGE_LOCKS_H_
