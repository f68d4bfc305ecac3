#include "cc/core/base/memory_quota.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <unordered_set>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/core/base/thread_pool.h"

namespace dataops {

struct MemoryQuota::Ledger {
  using Clock = std::chrono::steady_clock;

  void NotifyFirst() {
    first_since = Clock::now();
    if (!queue.empty()) ThreadPool::Io().Submit(queue.front()->on_change_);
  }

  std::mutex mutex;
  std::unordered_set<MemoryQuota*> members;
  std::list<MemoryQuota*> queue;  // Those that Reserve found no room for. The first may go on.
  Clock::time_point first_since;
  std::atomic<size_t> readers = 0;
  std::atomic<uint64_t> held = 0;  // With what is reserved.
};

MemoryQuota::MemoryQuota(Waker on_change)
    : ledger_(PerProcess<Ledger>()), on_change_(std::move(on_change)) {
  const std::lock_guard lock(ledger_.mutex);
  ledger_.members.insert(this);
  const size_t readers = ++ledger_.readers;
  // Once for each number of readers: beside a series of short-lived readers, a long-lived one would
  // drop and fetch the same bytes again and again. Admits still asks when memory runs out.
  for (MemoryQuota* const member : ledger_.members) {
    if (member->most_readers_ >= readers) continue;
    member->most_readers_ = readers;
    member->AskToGiveBack();
  }
}

MemoryQuota::~MemoryQuota() {
  if (&ledger_ != &PerProcess<Ledger>()) return;
  Release();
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
  if (held_ + bytes > share()) return false;
  if (ledger_.held + bytes <= LimitOf(Memory::kReadAhead)) return true;
  const std::lock_guard lock(ledger_.mutex);
  for (MemoryQuota* const member : ledger_.members) member->AskToGiveBack();
  return false;
}

bool MemoryQuota::Reserve(uint64_t bytes) {
  constexpr uint64_t kAlwaysAllowed = 1 << 20;
  // A reader whose storage hangs must not stop the others for ever.
  constexpr std::chrono::seconds kLongestWaitForOne(10);
  if (bytes <= std::max({share(), kAlwaysAllowed, reserved_})) return true;
  const std::lock_guard lock(ledger_.mutex);
  if (ledger_.held - reserved_ + bytes <= LimitOf(Memory::kReadAhead)) {
    ledger_.held += bytes - std::exchange(reserved_, bytes);
    return true;
  }
  std::list<MemoryQuota*>& queue = ledger_.queue;
  if (queue.empty()) ledger_.first_since = Ledger::Clock::now();
  if (std::find(queue.begin(), queue.end(), this) == queue.end()) queue.push_back(this);
  is_queued_ = true;
  if (queue.front() != this && Ledger::Clock::now() - ledger_.first_since > kLongestWaitForOne) {
    queue.pop_front();
    ledger_.NotifyFirst();
  }
  return queue.front() == this;
}

void MemoryQuota::Release() {
  if (reserved_ == 0 && !is_queued_) return;
  const std::lock_guard lock(ledger_.mutex);
  ledger_.held -= std::exchange(reserved_, 0);
  is_queued_ = false;
  const bool was_first = !ledger_.queue.empty() && ledger_.queue.front() == this;
  ledger_.queue.remove(this);
  if (was_first) ledger_.NotifyFirst();
}

// On another thread, because it takes this reader's lock while the caller holds its own.
void MemoryQuota::AskToGiveBack() {
  if (held_ > share() && !asked_.exchange(true)) ThreadPool::Io().Submit(on_change_);
}

}  // namespace dataops
