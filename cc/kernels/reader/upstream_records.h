// Reads records from an input iterator for the batch, group and shuffle kernels: many in one call
// if the input is a RecordBatchReader, and otherwise one by one.
#ifndef CC_KERNELS_READER_UPSTREAM_RECORDS_H_
#define CC_KERNELS_READER_UPSTREAM_RECORDS_H_

#include <string_view>

#include "cc/kernels/reader/reader_dataset.h"

namespace dataops {

// A dataset whose iterator is a RecordBatchReader that appends a block for each record.
class RecordLender {
 public:
  // If so, holding on to a few of its records wastes no memory.
  virtual bool KeepsRecordsInMemory() const = 0;

 protected:
  ~RecordLender() = default;
};

// Copies records into batches, many to a block.
class RecordCopier {
 public:
  // Throws std::bad_alloc.
  void Append(std::string_view record, RecordBatch* batch);

 private:
  BlockRef block_;
  size_t used_ = 0;
};

// Appends until `batch` has `size` records or `input` ends. After an error, what was appended
// stays.
absl::Status ReadRecords(IteratorContext* ctx, IteratorBase& input, size_t size,
                         RecordCopier* copier, RecordBatch* batch);

}  // namespace dataops

#endif  // CC_KERNELS_READER_UPSTREAM_RECORDS_H_
