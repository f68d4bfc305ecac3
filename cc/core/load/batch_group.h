// Consecutive batches that are collected from the same windows. WindowPlanner makes groups,
// WindowQueue keeps a group's windows in memory for as long as it lasts, and Loader collects from
// it.
#ifndef CC_CORE_LOAD_BATCH_GROUP_H_
#define CC_CORE_LOAD_BATCH_GROUP_H_

#include <memory>
#include <vector>

#include "cc/core/load/load_plan.h"
#include "cc/core/load/window_view.h"

namespace dataops {

// Immutable once it is planned.
struct BatchGroup {
  Range batches;
  std::vector<std::vector<WindowView>> views;  // For each source, by ascending position.
  Range merged_batches = {};  // That MergedPlanner's views serve, which may outlast the group.

  // The records point into the group's windows. If a part that it needs is not read yet, it returns
  // Pending() and sets `missing`.
  Status Collect(const LoadPlan& plan, uint64_t batch, Gathered* gathered,
                 const Window::Part** missing) const;
  std::vector<uint64_t> SlotsOf(const LoadPlan& plan, uint64_t batch) const;
  // LoadPlan::NumbersOf for the orders that need windows.
  std::vector<uint64_t> NumbersOf(const LoadPlan& plan, uint64_t batch) const;
};

using BatchGroupRef = std::shared_ptr<const BatchGroup>;

}  // namespace dataops

#endif  // CC_CORE_LOAD_BATCH_GROUP_H_
