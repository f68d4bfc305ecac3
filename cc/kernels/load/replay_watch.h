// Warns, once, when a dataset of `load` that ran to its end is iterated again, since it would
// repeat the same order or random crops. LoadDataset's iterators report their start and end to it.
#ifndef CC_KERNELS_LOAD_REPLAY_WATCH_H_
#define CC_KERNELS_LOAD_REPLAY_WATCH_H_

#include <map>
#include <mutex>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/load/load_plan.h"
#include "cc/kernels/common/support.h"

namespace dataops {

// Rewrites make a new dataset for each pipeline, so the process remembers what has ended.
class ReplayWatch {
 public:
  ReplayWatch(const LoadPlan& plan, int64_t call)
      : key_(HashPair(HashPair(plan.digest(), plan.manifest()->digest()), call)),
        matters_(plan.order().shuffle != Shuffle::kNone || plan.order().has_random_features ||
                 plan.schedule().options().start > 0) {}

  void Ended() const {
    const std::lock_guard lock(mutex_);
    if (matters_ && warned_->size() < kMostRemembered) warned_->emplace(key_, false);
  }

  void Started() const {
    const std::lock_guard lock(mutex_);
    const auto ended = warned_->find(key_);
    if (ended == warned_->end() || std::exchange(ended->second, true)) return;
    LogWarning(
        "A dataset from dataops.load is being iterated again, and replays the same order from the "
        "same start, with the same random crops and flips. For new ones each epoch, use load(..., "
        "epochs=None) with "
        "steps_per_epoch=dataset.steps_per_epoch.");
  }

 private:
  static constexpr size_t kMostRemembered = 1 << 16;
  static inline std::mutex mutex_;
  static inline auto* const warned_ = new std::map<uint64_t, bool>;

  const uint64_t key_;
  const bool matters_;
};

}  // namespace dataops

#endif  // CC_KERNELS_LOAD_REPLAY_WATCH_H_
