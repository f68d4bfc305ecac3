// Makes the windows of sources of rows, for WindowPlanner:
//
// - With shuffle=True, a window is the blocks that RowSource has dealt to it.
// - With no shuffle, it is the next few blocks.
// - With shuffle="global", which only `pack` has, it is just the records that the next few MiB of
// rows have pieces of.
#ifndef CC_CORE_LOAD_ROW_PLANNER_H_
#define CC_CORE_LOAD_ROW_PLANNER_H_

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "cc/core/load/group_request.h"
#include "cc/core/load/row_window.h"

namespace dataops {

// The arguments must outlive it, and it must outlive the use of its windows. For one thread at a
// time.
class RowPlanner {
 public:
  // Gives a source's positions in the requested batches, from the one that is asked for on.
  using Wanted = std::function<std::vector<Range>()>;

  RowPlanner(const LoadPlan& plan, Catalog& catalog, RecordSizes& sizes)
      : plan_(plan), sizes_(sizes), counted_(plan, catalog), deals_(plan.row_sources().size()) {}

  // Starts a group, and says how much of the request that may cover. `cancelled` must outlive End.
  GroupRequest Begin(const GroupRequest& request, const Cancelled& cancelled);
  WindowView ViewAt(size_t source, uint64_t position, const Wanted& wanted);
  // If it fails, the views since Begin are of no use.
  Status End() const { return failure_; }

 private:
  struct PackedBlock {
    rows::StepCounts counts;
    rows::BlockRows rows;
  };

  WindowView Dealt(size_t source, uint64_t position);
  WindowView InOrder(size_t source, uint64_t position, const std::vector<Range>& wanted);
  Status Pick(size_t source, RowWindow::Picked* picked);
  Status Pack(size_t source, size_t block, const PackedBlock** packed);
  WindowRef WindowOf(size_t source, Range blocks);

  const LoadPlan& plan_;
  RecordSizes& sizes_;
  CountedSteps counted_;
  std::vector<std::optional<std::pair<uint64_t, RowSource::Deal>>> deals_;  // With their passes.
  std::map<std::pair<size_t, size_t>, PackedBlock> packed_;                 // By source and block.
  uint64_t packed_records_ = 0;
  // For the group that is being planned.
  const Cancelled* cancelled_ = nullptr;
  uint64_t bytes_each_ = 0, max_bytes_each_ = 0;  // As in GroupRequest, for each source.
  Status failure_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_ROW_PLANNER_H_
