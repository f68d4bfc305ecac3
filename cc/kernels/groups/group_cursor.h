// Goes through the records of an input of groups, for the iterators in this folder.
// cc/ops/group_ops.cc says what a group is.
#ifndef CC_KERNELS_GROUPS_GROUP_CURSOR_H_
#define CC_KERNELS_GROUPS_GROUP_CURSOR_H_

#include <string>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/kernels/common/dataset_support.h"

namespace dataops {

// The dataset whose elements were gathered to make `groups`, or null.
const DatasetBase* ElementsOfGroups(const DatasetBase& groups);

class GroupCursor {
 public:
  // `numbers` is how many int64 values a group has for each record, in a last tensor.
  // With `packs`, the input has columns in place of groups, and their rows become the records.
  GroupCursor(int numbers, bool packs) : numbers_(numbers), packs_(packs) {}

  // Moves to the next record that is kept. The error of a row is returned in its place.
  absl::Status Next(IteratorContext* ctx, IteratorBase& input, bool* ended);

  // These are valid after Next has found a record.
  const tstring& record() const { return records_[next_ - 1]; }
  const int64_t* numbers() const {
    return group_.back().flat<int64_t>().data() + (next_ - 1) * numbers_;
  }
  // Holds no bytes itself, but keeps those of the record alive.
  const BlockRef& owner() const { return owner_; }

  absl::Status Save(const std::string& prefix, IteratorStateWriter* writer,
                    FieldWriter* fields) const;
  absl::Status Restore(const std::string& prefix, IteratorStateReader* reader, FieldReader* fields);

 private:
  absl::Status SetGroup(std::vector<Tensor> group);

  const int numbers_;
  const bool packs_;
  std::vector<Tensor> group_;
  const tstring* errors_ = nullptr;  // Null if there are none.
  const bool* keep_ = nullptr;       // Null to keep all.
  const tstring* records_ = nullptr;
  BlockRef owner_;
  int64_t rows_ = 0;
  int64_t next_ = 0;
};

}  // namespace dataops

#endif  // CC_KERNELS_GROUPS_GROUP_CURSOR_H_
