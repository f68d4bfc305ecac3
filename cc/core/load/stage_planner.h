// Decides which records are in memory together. Only the orders that it asks fix what a batch
// holds.
#ifndef CC_CORE_LOAD_STAGE_PLANNER_H_
#define CC_CORE_LOAD_STAGE_PLANNER_H_

#include <optional>
#include <vector>

#include "cc/core/load/lane_order.h"
#include "cc/core/load/stage.h"

namespace dataops {

// The plan must outlive it.
class StagePlanner {
 public:
  explicit StagePlanner(const LoadPlan& plan);

  // The stage of the first `requested` batch. It keeps the windows of `previous`, which may be
  // null, that still serve. Without a shuffle it takes about `bytes`.
  Stage Plan(Range requested, const Stage* previous, uint64_t bytes);

 private:
  Stage PlanInOrder(Range requested, const Stage* previous, uint64_t bytes) const;
  Stage PlanLanes(uint64_t batch);
  Stage PlanPieces(Range requested, const Stage* previous) const;
  Supply SupplyOfPieces(size_t source, uint64_t turn, const std::vector<Range>& wanted,
                        bool ends_run) const;
  std::vector<Range> TurnsIn(Range batches, size_t source) const;

  const LoadPlan& plan_;
  const std::vector<Selection>& sources_;
  std::optional<LaneOrder> lanes_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_STAGE_PLANNER_H_
