// The counts that a source's rows were laid out from, as its side files have them. A RowWindow
// needs them only if a record has changed since, and RowPlanner only for shuffle="global".
#ifndef CC_CORE_LOAD_COUNTED_STEPS_H_
#define CC_CORE_LOAD_COUNTED_STEPS_H_

#include <map>
#include <mutex>

#include "cc/core/load/load_plan.h"
#include "cc/core/rows/step_store.h"

namespace dataops {

// Thread-safe. The plan and the catalog must outlive it.
class CountedSteps {
 public:
  CountedSteps(const LoadPlan& plan, Catalog& catalog) : plan_(plan), store_(catalog) {}

  // It blocks. A file whose side file is missing is counted again.
  Status Read(size_t source, const rows::RecordBlock& block, const Cancelled& cancelled,
              rows::StepCounts* counts);

 private:
  Status Load(const rows::RowSpec& spec, size_t file, uint64_t digest, const Cancelled& cancelled);

  const LoadPlan& plan_;
  const rows::StepStore store_;
  std::timed_mutex mutex_;
  std::map<std::pair<size_t, uint64_t>, rows::StepCounts> kept_;  // By file and digest.
  uint64_t kept_records_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_COUNTED_STEPS_H_
