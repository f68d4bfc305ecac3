// How long storage makes one reader wait, and so how far that reader works ahead.
#ifndef CC_CORE_IO_PACE_H_
#define CC_CORE_IO_PACE_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

namespace dataops {

// Thread-safe. Racing observations may overwrite each other, which only blurs an estimate.
class Pace {
 public:
  using Duration = std::chrono::nanoseconds;

  // For a call that may have waited. Only its duration tells.
  void Observe(Duration took, uint64_t bytes);
  // For storage that is known to be slow, until reads tell how slow.
  void Expect(Duration latency);
  void ObserveAtHand();
  void ObserveWait(Duration took = {});

  bool slow() const { return score_.load(std::memory_order_relaxed) >= kSlowScore; }
  // What should be in flight or ready while storage is slow.
  uint64_t bytes_ahead() const;

 private:
  static constexpr int kSlowScore = 8;

  void Add(int points);

  std::atomic<int> score_ = 0;  // Waits raise it quickly, and quick calls lower it slowly.
  std::atomic<int64_t> latency_ns_ = 0;
  std::atomic<int64_t> waits_ = 0;
  std::atomic<bool> has_huge_requests_ = false;
};

using PaceRef = std::shared_ptr<Pace>;

}  // namespace dataops

#endif  // CC_CORE_IO_PACE_H_
