// Makes one batch of rows, as BatchBuilder makes one of records. Each job of the Loader has one.
//
// A RowWriter writes the steps that are numbers or images. What is left of a row, its context and
// its steps that are bytes, is put into a small Example, which the consumer parses as it would any
// record. So a context takes every kind of spec, and its long record is not copied or parsed again.
#ifndef CC_CORE_LOAD_ROW_BUILDER_H_
#define CC_CORE_LOAD_ROW_BUILDER_H_

#include <optional>
#include <string>
#include <vector>

#include "cc/core/load/batch_builder.h"
#include "cc/core/load/row_window.h"

namespace dataops {

// Call Collect first.
class RowBuilder final : public Builder {
 public:
  RowBuilder(const LoadPlan& plan, const BatchFormat& format, BatchGroupRef group, uint64_t batch)
      : plan_(plan),
        format_(format),
        group_(std::move(group)),
        batch_number_(batch),
        writer_(plan.row_sources()[0].spec(), rows_, taken_.pieces, pads()) {}

  // As BatchGroup::Collect.
  Status Collect(const Cancelled& cancelled, std::vector<Loss>* losses,
                 const Window::Part** missing);

  Status Start(BlockRecycler& recycler) override;
  uint64_t bytes() const override { return writer_.bytes() + (decoder_ ? decoder_->bytes() : 0); }
  size_t tasks() const override { return writer_.tasks() + (decoder_ ? decoder_->tasks() : 0); }
  Status Run(size_t task) override;
  Status Finish(BuiltBatch* built) override;

 private:
  bool pads() const { return format_.blank_record != nullptr; }
  bool IsValid(size_t row) const;
  uint64_t SlotOf(size_t piece) const;
  std::string DescribeRecords(size_t row) const;
  RecordBatch MakeExamples();
  void Drop(const std::vector<Mismatch>& mismatches);
  Status Parse(BuiltBatch* built);
  Status ReportProblems(BuiltBatch* built) const;

  const LoadPlan& plan_;
  const BatchFormat& format_;
  const BatchGroupRef group_;
  const uint64_t batch_number_;
  std::vector<rows::Row> rows_;
  std::vector<uint64_t> numbers_;  // Of the rows, in their sources.
  RowWindow::Taken taken_;
  rows::RowWriter writer_;
  RecordBatch decoded_examples_;
  std::optional<decode::BatchDecoder> decoder_;  // For the images and arrays of the context.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_ROW_BUILDER_H_
