// Estimates how slow storage is for one reader. Files report the time of each open and read, and
// the reader asks whether to prefetch, and how much.
#ifndef CC_CORE_IO_LATENCY_ESTIMATOR_H_
#define CC_CORE_IO_LATENCY_ESTIMATOR_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>

namespace dataops {

// Thread-safe. Racing observations may overwrite each other, which only blurs an estimate.
class LatencyEstimator {
 public:
  using Duration = std::chrono::nanoseconds;

  // For a call that may or may not have waited for storage, which only its duration shows.
  void Observe(Duration took, uint64_t bytes);
  // For a file that is known to be slow. The arguments are those of its FileInfo.
  void ObserveRemoteOpen(Duration expected, uint64_t read_ahead_bytes);
  void ObserveCached();
  void ObserveWait(Duration took = {});

  bool slow() const { return score_.load(std::memory_order_relaxed) >= kSlowScore; }
  // What this reader should have in flight or buffered while storage is slow. It shrinks as other
  // readers join.
  uint64_t bytes_ahead() const;

 private:
  static constexpr int kSlowScore = 8;

  void Add(int points);

  std::atomic<int> score_ = 0;  // Waits raise it quickly, and quick calls lower it slowly.
  std::atomic<int64_t> latency_ns_ = 0;
  std::atomic<int64_t> waits_ = 0;
  std::atomic<uint64_t> stated_bytes_ = 0;  // FileInfo::read_ahead_bytes.
};

using LatencyEstimatorRef = std::shared_ptr<LatencyEstimator>;

}  // namespace dataops

#endif  // CC_CORE_IO_LATENCY_ESTIMATOR_H_
