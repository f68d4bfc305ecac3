// Everything that fixes which records `load` yields, and how its work divides.
#ifndef CC_CORE_LOAD_LOAD_PLAN_H_
#define CC_CORE_LOAD_LOAD_PLAN_H_

#include <cstdint>
#include <memory>

#include "cc/core/load/window_plan.h"

namespace dataops {

struct BatchRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

// Immutable.
class LoadPlan {
 public:
  static Status Create(std::shared_ptr<const Manifest> manifest, const ScheduleOptions& schedule,
                       const OrderOptions& order, std::shared_ptr<const LoadPlan>* plan);

  const std::shared_ptr<const Manifest>& manifest() const { return manifest_; }
  const Schedule& schedule() const { return schedule_; }
  const OrderOptions& order() const { return order_; }
  bool uses_windows() const {
    return order_.shuffle == Shuffle::kWindow || manifest_->compressed_files() > 0;
  }

  // Stands for the arguments, but not the files.
  uint64_t digest() const;

  // Auto-sharding and tf.data service hand out *units* of work, numbered from 0. A unit is one
  // step, or the steps of one window or compressed file if there are enough of those to share.
  // It may be empty. From the first that begins at Schedule::batches(), all are.
  BatchRange BatchesOf(uint64_t unit) const;

 private:
  std::shared_ptr<const Manifest> manifest_;
  Schedule schedule_;
  OrderOptions order_;
  uint64_t units_per_epoch_ = 0;  // 0 if a unit is a step.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOAD_PLAN_H_
