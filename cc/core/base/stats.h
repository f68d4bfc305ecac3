// The process-wide counters behind Python's `stats()`.
#ifndef CC_CORE_BASE_STATS_H_
#define CC_CORE_BASE_STATS_H_

#include <chrono>
#include <cstdint>

namespace dataops {

enum class Stat {
  kRecords,
  kBytesRead,
  kRequests,
  kDamagedRanges,
  kMismatchedRecords,
  kCacheHitBytes,
  kCacheMissBytes,
  // Nanoseconds, summed over threads.
  kWaiting,
  kReading,
  kInflating,
  kParsing,
  kCount,
};

void Count(Stat stat, uint64_t amount = 1);
uint64_t TotalOf(Stat stat);

// Counts the time until it is destroyed.
class Stopwatch {
 public:
  explicit Stopwatch(Stat stat) : stat_(stat) {}
  ~Stopwatch() { Count(stat_, elapsed().count()); }

  std::chrono::nanoseconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  const Stat stat_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace dataops

#endif  // CC_CORE_BASE_STATS_H_
