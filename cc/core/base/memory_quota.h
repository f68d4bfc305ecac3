// One reader's share of the memory that the process has for reading ahead.
#ifndef CC_CORE_BASE_MEMORY_QUOTA_H_
#define CC_CORE_BASE_MEMORY_QUOTA_H_

#include <atomic>
#include <cstdint>

#include "cc/core/base/operation.h"

namespace dataops {

// Readers share equally. One that came early may hold more than its share has since become, and is
// asked to give that back when another needs it. For one thread at a time.
class MemoryQuota {
 public:
  // `give_back` drops read-ahead until held() is within share().
  explicit MemoryQuota(Waker give_back);
  ~MemoryQuota();
  MemoryQuota(const MemoryQuota&) = delete;
  MemoryQuota& operator=(const MemoryQuota&) = delete;

  static size_t readers();  // At least 1.
  static uint64_t share();

  uint64_t held() const { return held_; }
  // What a reader needs now, it holds without asking.
  void Hold(uint64_t bytes);
  // Whether it may read `bytes` more ahead.
  bool Admits(uint64_t bytes);

 private:
  struct Ledger;

  Ledger& ledger_;
  const Waker give_back_;
  std::atomic<uint64_t> held_ = 0;
  std::atomic<bool> asked_ = false;  // To give back, since it last said what it holds.
};

}  // namespace dataops

#endif  // CC_CORE_BASE_MEMORY_QUOTA_H_
