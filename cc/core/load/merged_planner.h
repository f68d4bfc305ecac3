// Plans the windows whose records are sorted by slot and read in one pass, whatever source and
// order they come from. WindowPlanner leaves these sources to it:
//
// - Sources of a mix that lie between each other in the same files, as the parts of a split do.
//   Read apart, 300 parts of a compressed file would inflate it 300 times.
// - Selections that jump about, such as a permutation. Each window of those passes over most of the
//   data, so it is made as large as the memory allows.
// - The small sources of an unshuffled mix, which may repeat many times.
//
// Example: the next rows of one source are the slots 9, 2 and 6, and those of another 7 and 2. The
// window then holds the slots 2, 6, 7 and 9, and the two RowTables are {3, 0, 1} and {2, 0}.
#ifndef CC_CORE_LOAD_MERGED_PLANNER_H_
#define CC_CORE_LOAD_MERGED_PLANNER_H_

#include <vector>

#include "cc/core/load/group_request.h"

namespace dataops {

// The plan and the catalog must outlive it. For one thread at a time.
class MergedPlanner {
 public:
  MergedPlanner(const LoadPlan& plan, Catalog& catalog);

  // Adds the views of its sources to `group`, and may end that earlier.
  void Plan(const GroupRequest& request, RecordSizes& sizes, BatchGroup* group);
  bool Serves(size_t source) const { return modes_[source] != Mode::kSeparate; }

 private:
  enum class Mode {
    kSeparate,  // It has windows of its own.
    kResident,  // All its records are read once, and stay in memory.
    kStreamed,  // A window holds its records for some batches.
  };
  struct Draft;

  void MergeIfCheaper(const std::vector<size_t>& overlapping, Range slots);
  bool IsSmall(size_t source) const;
  std::vector<size_t> SourcesIn(Mode mode) const;
  void PlanResident(const GroupRequest& request, RecordSizes& sizes, BatchGroup* group);
  void PlanStreamed(const GroupRequest& request, RecordSizes& sizes, BatchGroup* group);
  Draft DraftStreamed(const GroupRequest& request, uint64_t bytes, RecordSizes& sizes) const;
  void ToSlots(size_t source, std::vector<uint64_t>* positions) const;
  bool WastesInflating(Window& window) const;

  const LoadPlan& plan_;
  Catalog& catalog_;
  const std::vector<Selection>& sources_;
  std::vector<Mode> modes_;
  uint64_t streamed_windows_ = 0;  // So far.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_MERGED_PLANNER_H_
