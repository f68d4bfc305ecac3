#include "cc/core/io/latency_estimator.h"

#include <algorithm>

#include "cc/core/base/memory_quota.h"
#include "cc/core/io/read_chains.h"

namespace dataops {

void LatencyEstimator::Observe(Duration took, uint64_t bytes) {
  using namespace std::chrono_literals;
  // A copy takes less than a nanosecond a byte. A short delay may mean that this thread was
  // preempted, so it takes several to count.
  const Duration delay = took - Duration(bytes);
  if (delay > 5ms) return ObserveWait(took);
  Add(delay > 300us ? kSlowScore / 2 - 1 : -1);
}

void LatencyEstimator::ObserveRemoteOpen(Duration expected, uint64_t read_ahead_bytes) {
  if (read_ahead_bytes > 0) stated_bytes_ = read_ahead_bytes;
  ObserveWait(waits_ == 0 ? expected : Duration());
}

void LatencyEstimator::ObserveCached() { Add(-1); }

void LatencyEstimator::ObserveWait(Duration took) {
  Add(kSlowScore + 4);
  if (took == Duration()) return;
  // Reads in flight delay each other, so a longer wait is weak evidence once the first are back:
  // following it would only put more reads into the queue.
  constexpr int64_t kFirstWaits = 8;
  const int64_t latency = latency_ns_, change = took.count() - latency, waits = ++waits_;
  latency_ns_ =
      latency + (waits <= kFirstWaits ? change / waits : std::min(change / 8, latency / 512));
}

void LatencyEstimator::Add(int points) {
  constexpr int kHighestScore = 64;
  const int score = score_.load(std::memory_order_relaxed);
  const int next = std::clamp(score + points, 0, kHighestScore);
  if (next != score) score_.store(next, std::memory_order_relaxed);
}

uint64_t LatencyEstimator::bytes_ahead() const {
  // Latency times bandwidth: 10 ms give 60 MB. The rate is several times what a reader consumes,
  // which leaves room for opening files and for stragglers.
  constexpr uint64_t kBytesPerNanosecond = 6;
  constexpr uint64_t kChain = ReadChains::kLongestChain, kMost = 256 << 20;
  // However soon a disk answers, it takes four chains of reads, of any readers, to keep it busy.
  const uint64_t least = std::max(kChain, 4 * kChain / MemoryQuota::readers());
  const uint64_t measured = std::clamp(latency_ns_ * kBytesPerNanosecond, least, kMost);
  // Readers that run side by side keep storage busy together.
  return std::min({std::max(measured, stated_bytes_.load()), 2 * kMost / MemoryQuota::readers(),
                   MemoryQuota::share() * 3 / 4});
}

}  // namespace dataops
