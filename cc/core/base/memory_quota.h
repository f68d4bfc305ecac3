// One reader's share of the memory that the process has for reading ahead. A ReadAheadScheduler
// holds one while its reader has work.
//
// Readers share equally. With 600 MB, a lone reader may hold all of it. When a second joins, the
// first is asked to give back what exceeds 300 MB, and when a third joins, what exceeds 200 MB.
#ifndef CC_CORE_BASE_MEMORY_QUOTA_H_
#define CC_CORE_BASE_MEMORY_QUOTA_H_

#include <atomic>
#include <cstdint>

#include "cc/core/base/operation.h"

namespace dataops {

// For one thread at a time.
class MemoryQuota {
 public:
  // `on_change` is called on an I/O thread when this reader should give back what exceeds share(),
  // and when a refused Reserve is worth trying again.
  explicit MemoryQuota(Waker on_change);
  ~MemoryQuota();
  MemoryQuota(const MemoryQuota&) = delete;
  MemoryQuota& operator=(const MemoryQuota&) = delete;

  static size_t readers();  // At least 1.
  static uint64_t share();

  uint64_t held() const { return held_; }
  // Records what the reader holds. That is never refused.
  void Hold(uint64_t bytes);
  // Whether it may read `bytes` more ahead.
  bool Admits(uint64_t bytes);

  // Whether it may take `bytes` for the record that its consumer is waiting for. That may exceed
  // its share while the process has room. Beyond that, readers are let through one at a time, in
  // the order in which they asked. Call Release when the consumer stops waiting.
  bool Reserve(uint64_t bytes);
  void Release();

 private:
  struct Ledger;

  void AskToGiveBack();

  Ledger& ledger_;
  const Waker on_change_;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<bool> asked_ = false;  // To give back, since it last said what it holds.
  uint64_t reserved_ = 0;
  bool is_queued_ = false;   // Reserve has found no room since the last Release.
  size_t most_readers_ = 0;  // That it has shared with. Guarded by the ledger's mutex.
};

}  // namespace dataops

#endif  // CC_CORE_BASE_MEMORY_QUOTA_H_
