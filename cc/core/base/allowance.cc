#include "cc/core/base/allowance.h"

#include <algorithm>
#include <unordered_set>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

struct Allowance::Ledger {
  std::mutex mutex;
  std::unordered_set<Allowance*> members;
  std::atomic<size_t> readers = 0;
  std::atomic<uint64_t> held = 0;
};

Allowance::Allowance(Waker give_back)
    : ledger_(PerProcess<Ledger>()), give_back_(std::move(give_back)) {
  const std::lock_guard lock(ledger_.mutex);
  ledger_.members.insert(this);
  ++ledger_.readers;
}

Allowance::~Allowance() {
  if (&ledger_ != &PerProcess<Ledger>()) return;
  Hold(0);
  const std::lock_guard lock(ledger_.mutex);
  ledger_.members.erase(this);
  --ledger_.readers;
}

size_t Allowance::readers() { return std::max<size_t>(1, PerProcess<Ledger>().readers); }

uint64_t Allowance::share() { return LimitOf(Memory::kReadAhead) / readers(); }

void Allowance::Hold(uint64_t bytes) {
  if (bytes == held_) return;
  ledger_.held += bytes - held_.exchange(bytes);
  asked_ = false;
}

bool Allowance::Admits(uint64_t bytes) {
  const uint64_t each = share();
  if (held_ + bytes > each) return false;
  if (ledger_.held + bytes <= LimitOf(Memory::kReadAhead)) return true;
  const std::lock_guard lock(ledger_.mutex);
  for (Allowance* const other : ledger_.members) {
    // On another thread, because it takes that reader's lock while this one's is held.
    if (other->held_ > each && !other->asked_.exchange(true))
      ThreadPool::Waiting().Submit(other->give_back_);
  }
  return false;
}

}  // namespace dataops
