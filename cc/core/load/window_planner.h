// Decides which records are in memory together: it divides the requested batches into groups, and
// gives each group its windows. WindowQueue calls it. Its choices depend on the memory limit and on
// the storage, but they never change what a batch holds, which LoadPlan alone decides.
//
// Example, with batches of 100 records and shuffle windows of 250: the batches 0 and 1 are a group
// on window 0. Batch 2 needs the windows 0 and 1, and is a group of its own so that window 0 can be
// freed right after it. The batches 3 and 4 are a group on window 1. Without a shuffle, a window is
// just the records of the next few MiB of batches.
#ifndef CC_CORE_LOAD_WINDOW_PLANNER_H_
#define CC_CORE_LOAD_WINDOW_PLANNER_H_

#include <memory>
#include <optional>
#include <vector>

#include "cc/core/load/group_request.h"
#include "cc/core/load/interleaved_order.h"
#include "cc/core/load/merged_planner.h"

namespace dataops {

class RowPlanner;

// The plan and the catalog must outlive it. For one thread at a time, which must hold no lock.
class WindowPlanner {
 public:
  WindowPlanner(const LoadPlan& plan, Catalog& catalog);
  ~WindowPlanner();

  // Returns Pending() if it needs the index of a file that is being opened.
  Status Plan(GroupRequest request, const Cancelled& cancelled, BatchGroup* group);
  const OperationRef& awaited() const { return sizes_.awaited(); }

 private:
  void PlanRecords(GroupRequest request, BatchGroup* group);
  Status PlanRows(GroupRequest request, const Cancelled& cancelled, BatchGroup* group);
  void PlanInOrder(const GroupRequest& request, BatchGroup* group);
  uint64_t GuessCount(const GroupRequest& request, const std::vector<size_t>& sources) const;
  void PrefetchIndexes(const Selection& source, uint64_t number);
  void PlanWindows(const GroupRequest& request, size_t source,
                   const std::optional<WindowLayout>& layout, BatchGroup* group);
  WindowView ViewOf(const WindowLayout& layout, const GroupRequest& request, size_t source,
                    uint64_t position);
  std::vector<Range> WantedPositions(GroupRequest request, size_t source, Range within) const;
  std::vector<Range> SourcePositions(const std::vector<Range>& positions, size_t source) const;
  uint64_t EndPosition(Range batches, size_t source) const;
  uint64_t MaxGap(const GroupRequest& request, const Selection& source) const;

  const LoadPlan& plan_;
  Catalog& catalog_;
  const std::vector<Selection>& sources_;
  RecordSizes sizes_;
  MergedPlanner merged_;
  std::optional<InterleavedOrder> interleaved_;
  std::unique_ptr<RowPlanner> rows_;  // Null unless the sources are rows.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_PLANNER_H_
