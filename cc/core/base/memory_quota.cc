#include "cc/core/base/memory_quota.h"

#include <algorithm>
#include <unordered_set>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

struct MemoryQuota::Ledger {
  std::mutex mutex;
  std::unordered_set<MemoryQuota*> members;
  std::atomic<size_t> readers = 0;
  std::atomic<uint64_t> held = 0;
};

MemoryQuota::MemoryQuota(Waker give_back)
    : ledger_(PerProcess<Ledger>()), give_back_(std::move(give_back)) {
  const std::lock_guard lock(ledger_.mutex);
  ledger_.members.insert(this);
  ++ledger_.readers;
}

MemoryQuota::~MemoryQuota() {
  if (&ledger_ != &PerProcess<Ledger>()) return;
  Hold(0);
  const std::lock_guard lock(ledger_.mutex);
  ledger_.members.erase(this);
  --ledger_.readers;
}

size_t MemoryQuota::readers() { return std::max<size_t>(1, PerProcess<Ledger>().readers); }

uint64_t MemoryQuota::share() { return LimitOf(Memory::kReadAhead) / readers(); }

void MemoryQuota::Hold(uint64_t bytes) {
  if (bytes == held_) return;
  ledger_.held += bytes - held_.exchange(bytes);
  asked_ = false;
}

bool MemoryQuota::Admits(uint64_t bytes) {
  const uint64_t each = share();
  if (held_ + bytes > each) return false;
  if (ledger_.held + bytes <= LimitOf(Memory::kReadAhead)) return true;
  const std::lock_guard lock(ledger_.mutex);
  for (MemoryQuota* const other : ledger_.members) {
    // On another thread, because it takes that reader's lock while this one's is held.
    if (other->held_ > each && !other->asked_.exchange(true))
      ThreadPool::Io().Submit(other->give_back_);
  }
  return false;
}

}  // namespace dataops
