// Counts the steps of a data file's records, and keeps the counts in the index folder. Python calls
// it to lay rows out, and the Loader when it cannot count a block's records again itself.
//
// A side file has two names, as an index has. Python makes one of the data file's metadata and the
// features, so that it is stale when the index is. The other is the digest of the counts, by which
// a layout finds what it was made from, whatever has become of the data file since.
#ifndef CC_CORE_ROWS_STEP_STORE_H_
#define CC_CORE_ROWS_STEP_STORE_H_

#include <optional>
#include <string>

#include "cc/core/format/record_batch.h"
#include "cc/core/index/catalog.h"
#include "cc/core/rows/row_spec.h"
#include "cc/core/rows/step_counts.h"

namespace dataops::rows {

// Thread-safe. Its calls block. The catalog must outlive it.
class StepStore {
 public:
  explicit StepStore(Catalog& catalog) : catalog_(catalog) {}

  static std::string NameOf(uint64_t digest);
  std::string FolderOf(size_t file) const;  // Beside its index.

  // Leaves `counts` unset unless an intact side file of that name has one for each record of
  // `file`.
  Status Find(const std::string& name, size_t file, std::optional<StepCounts>* counts) const;
  // Under `name` and under its digest. If it cannot be written, it stays in memory.
  void Store(const std::string& name, size_t file, const StepCounts& counts) const;

  // Sets the elements [begin, end) of `counts`, which has one for each record of `file`.
  Status CountSteps(const RowSpec& spec, size_t file, uint64_t begin, uint64_t end,
                    const Cancelled& cancelled, StepCounts* counts) const;
  // The error that makes the manifest's `slot` a bad record, or OK.
  Status Examine(const RowSpec& spec, uint64_t slot, const Cancelled& cancelled) const;

 private:
  Status GatherSome(size_t file, uint64_t begin, uint64_t end, const Cancelled& cancelled,
                    RecordBatch* batch) const;

  Catalog& catalog_;
};

// Such as "train-3.tfrecord: record 812".
std::string DescribeSlot(const Manifest& manifest, uint64_t slot);

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_STEP_STORE_H_
