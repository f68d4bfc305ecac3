// Turns the records of one batch into what the consumer wants. Each job of the Loader has one.
//
// Images and arrays are decoded first, in tasks of a few rows that any thread may run. The other
// features are then parsed in one go. A row that is lost or does not fit is left out or padded.
#ifndef CC_CORE_LOAD_BATCH_BUILDER_H_
#define CC_CORE_LOAD_BATCH_BUILDER_H_

#include <any>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/decode/batch_decoder.h"
#include "cc/core/load/batch_group.h"

namespace dataops {

using decode::DescribeRow;

// What a framework makes of records. The functions are called on any thread.
struct BatchFormat {
  // It adds to `bytes` the memory that the product takes beside the records.
  std::function<Status(const RecordBatch&, const DescribeRow&, std::any* product, uint64_t* bytes)>
      parse;
  size_t copies_below = 0;  // `parse` neither changes nor keeps a view of a shorter record.
  // If set, rows that do not fit are skipped. It names them after `parse` has failed.
  std::function<std::vector<Mismatch>(const RecordBatch&)> find_mismatches = nullptr;
  std::shared_ptr<const decode::DecodePlan> decoded = nullptr;
  // If set, every batch is full. It gives the record that `parse` turns into zeros.
  std::function<std::string()> blank_record = nullptr;
  // Adds the decoded outputs to a product, then those of `numbers_records`, and then `valid` if
  // batches are padded.
  std::function<void(std::vector<decode::Array>, std::any* product)> append = nullptr;
  // Whether to add each row's number in its source, and its epoch. A mix has neither.
  bool numbers_records = false;
};

// Adds the outputs of `numbers_records` and `valid`, if `format` has them. A row that is not `kept`
// is zeros if batches are padded, and is left out if not.
void AppendMarks(const BatchFormat& format, const std::vector<bool>& kept,
                 const std::vector<uint64_t>& numbers, uint64_t epoch,
                 std::vector<decode::Array>* arrays);

struct SkippedRecord {
  uint64_t slot;
  std::string message;
};

struct BuiltBatch {
  std::any product;  // Empty if the batch has become too short to be yielded.
  std::vector<SkippedRecord> mismatches;
  uint64_t records = 0;
  uint64_t bytes = 0;
};

// Call Start, Run for each task, and then Finish. All may throw std::bad_alloc.
class Builder {
 public:
  virtual ~Builder() = default;

  virtual Status Start(BlockRecycler& recycler) = 0;
  virtual uint64_t bytes() const = 0;  // That it holds so far.
  virtual size_t tasks() const = 0;
  virtual Status Run(size_t task) = 0;  // On any threads.
  virtual Status Finish(BuiltBatch* built) = 0;
};

// The Builder for records. RowBuilder is the one for `pack` and `sliding_windows`.
class BatchBuilder final : public Builder {
 public:
  // `records` are null where they are lost. They lie in the windows of `group`, unless it is null.
  BatchBuilder(const LoadPlan& plan, const BatchFormat& format, BatchGroupRef group, uint64_t batch,
               RecordBatch records, bool has_losses);

  Status Start(BlockRecycler& recycler) override;
  uint64_t bytes() const override;
  size_t tasks() const override { return decoder_ ? decoder_->tasks() : 0; }
  Status Run(size_t task) override { return decoder_->Run(task, NeverCancelled); }
  Status Finish(BuiltBatch* built) override;

 private:
  bool pads() const { return format_.blank_record != nullptr; }
  bool may_lose_rows() const { return pads() || !plan_.schedule().options().drop_remainder; }
  const std::vector<uint64_t>& slots();
  std::string DescribeRecord(size_t row);
  std::string DescribeRowOf(size_t row, size_t row_in_batch);
  void Skip(size_t row, const std::string& problem, BuiltBatch* built);
  void ArrangeRows();
  Status Parse(BuiltBatch* built);
  void AppendArrays(BuiltBatch* built);

  const LoadPlan& plan_;
  const BatchFormat& format_;
  const BatchGroupRef group_;
  const uint64_t batch_number_;
  RecordBatch batch_;
  bool has_gaps_;  // Whether a row is lost, skipped or past the end of the epoch.
  std::optional<decode::BatchDecoder> decoder_;
  // Most batches need none of these.
  std::vector<uint64_t> slots_;
  std::vector<std::string_view> rows_;  // The records before any is left out; null in a gap.
  std::vector<size_t> parsed_rows_;     // For each record of `batch_`, its index in `rows_`.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_BATCH_BUILDER_H_
