// Decodes the images and arrays of one batch, for `load` and for `parse_example`.
//
// An image is a millisecond of work, so a batch is divided into tasks of a few rows that any thread
// may run. A bad row is noted and costs nothing else: the caller chooses afterwards which rows to
// keep, and none is decoded twice.
#ifndef CC_CORE_DECODE_BATCH_DECODER_H_
#define CC_CORE_DECODE_BATCH_DECODER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/cancel.h"
#include "cc/core/base/mismatch.h"
#include "cc/core/decode/array_reader.h"
#include "cc/core/decode/decode_plan.h"
#include "cc/core/decode/image_reader.h"

namespace dataops::decode {

using DescribeRow = std::function<std::string(size_t row)>;  // What an error message starts with.

// Puts the feature's name in front of a message that continues "feature 'x' ".
Status WithName(const DecodedFeature& feature, const Status& status);

// Call Start, Run for each task, and then Finish. All may throw std::bad_alloc.
class BatchDecoder {
 public:
  // A null record is an empty row. `seeds` has one for each record if the plan is random. The plan
  // and the records' bytes must outlive this.
  BatchDecoder(const DecodePlan& plan, std::vector<std::string_view> records,
               std::vector<uint64_t> seeds);

  // Fails if images that are not resized differ in size.
  Status Start(const DescribeRow& describe, BlockRecycler* recycler = nullptr);
  uint64_t bytes() const;  // Of the outputs so far.

  size_t tasks() const { return task_ends_.size(); }
  // Tasks may run at the same time. One that was cancelled may be run again.
  Status Run(size_t task, const Cancelled& cancelled);

  std::vector<Mismatch> Mismatches() const;  // By row.
  // The plan's outputs. A row that is not `kept` is zeros if `pads`, and is left out if not.
  std::vector<Array> Finish(const std::vector<bool>& kept, bool pads);

 private:
  Status Locate(size_t row, std::vector<std::string_view>* stored) const;
  Status Find(size_t feature, size_t row, const std::vector<std::string_view>& stored,
              StoredFeature* found) const;
  Status OpenImage(size_t feature, size_t row, const std::vector<std::string_view>& stored,
                   std::unique_ptr<ImageReader>* reader) const;
  Status FindCommonSize(size_t feature, const DescribeRow& describe);
  void PlanTasks();
  Status DecodeRow(size_t row, std::vector<std::string_view>* stored);
  Status DecodeArray(size_t feature, size_t row, const std::vector<std::string_view>& stored);
  Status DecodeImages(size_t row, const std::vector<std::string_view>& stored);
  void JoinRaggedRows(size_t feature, const std::vector<bool>& kept, bool pads);
  Status Named(size_t feature, const Status& status) const;

  const DecodePlan& plan_;
  const std::vector<std::string_view> records_;
  const std::vector<uint64_t> seeds_;
  std::vector<size_t> task_ends_;
  std::vector<Array> outputs_;
  std::vector<Size> sizes_;                     // By feature: of an image's output.
  std::vector<std::vector<RaggedRow>> ragged_;  // By feature and row.
  std::vector<std::string> problems_;           // By row; empty if it has none.
};

// Decodes all of `records` on this thread and the process's computing threads. `mismatches` gets
// the bad rows, which are zeros in `outputs`.
Status DecodeBatch(const DecodePlan& plan, std::vector<std::string_view> records,
                   const DescribeRow& describe, const Cancelled& cancelled,
                   std::vector<Array>* outputs, std::vector<Mismatch>* mismatches);

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_BATCH_DECODER_H_
