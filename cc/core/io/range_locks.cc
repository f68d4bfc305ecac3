#include "cc/core/io/range_locks.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <thread>

namespace dataops {

namespace {

struct flock LockOf(short type, RangeLocks::Span span) {
  struct flock lock = {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = span.begin;
  lock.l_len = span.end - span.begin;
  return lock;
}

}  // namespace

RangeLocks::RangeLocks(const Descriptor& folder, const char* name)
    : file_(openat(folder.number(), name, O_RDWR | O_CLOEXEC | O_NOFOLLOW)) {}

// A stretch is taken in one call, or rivals would take turns and each get scraps.
RangeLocks::Span RangeLocks::LockFree(Span span) {
  for (Span tried = span; tried.begin < span.end;) {
    struct flock lock = LockOf(F_WRLCK, tried);
    if (fcntl(file_.number(), F_OFD_SETLK, &lock) == 0 || errno != EAGAIN ||
        fcntl(file_.number(), F_OFD_GETLK, &lock) != 0) {
      return tried;
    }
    if (lock.l_type == F_UNLCK) continue;
    const uint64_t taken = lock.l_start;
    tried = taken > tried.begin ? Span{tried.begin, taken}
                                : Span{lock.l_len == 0 ? span.end : taken + lock.l_len, span.end};
  }
  return {span.end, span.end};
}

// The kernel's own wait has no timeout, and the holder may be a process that is suspended.
bool RangeLocks::AwaitFree(uint64_t number, Clock::time_point deadline) const {
  constexpr std::chrono::microseconds kFirstPause(250), kLongestPause(8000);
  for (auto pause = kFirstPause; Clock::now() < deadline;
       pause = std::min(2 * pause, kLongestPause)) {
    struct flock lock = LockOf(F_WRLCK, {number, number + 1});
    if (fcntl(file_.number(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return true;
    std::this_thread::sleep_for(pause);
  }
  return false;
}

bool RangeLocks::Lock(uint64_t number, Clock::time_point deadline) {
  while (LockFree({number, number + 1}).begin != number) {
    if (!AwaitFree(number, deadline)) return false;
  }
  return true;
}

void RangeLocks::Unlock(Span span) {
  struct flock lock = LockOf(F_UNLCK, span);
  fcntl(file_.number(), F_OFD_SETLK, &lock);
}

}  // namespace dataops
