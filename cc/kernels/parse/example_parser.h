// Parses batches of Examples or SequenceExamples into tensors, for the parsing ops and for `load`.
#ifndef CC_KERNELS_PARSE_EXAMPLE_PARSER_H_
#define CC_KERNELS_PARSE_EXAMPLE_PARSER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "cc/core/base/shared_rows.h"
#include "cc/kernels/common/support.h"
#include "cc/kernels/parse/example_layout.h"

namespace dataops {

// Every hook is optional.
struct ParseHooks {
  static constexpr size_t kLargeBytes = 4096;

  // What an error message starts with. The default is "row 3".
  std::function<std::string(size_t row)> describe_row;
  // Stores a value of kLargeBytes or more, which lies in records[row]. The default copies it.
  std::function<void(size_t row, std::string_view value, tstring* out)> assign_large;
  // Calls `work`, on any threads, for ranges that cover every row once, and waits for it. The
  // default is one call on this thread.
  std::function<void(const RowWork& work)> for_rows;
};

// Immutable, so any number of threads may parse at once.
class ExampleParser {
 public:
  // `attrs` holds those of cc/ops/example_attributes.h. An empty default makes a feature required.
  static absl::StatusOr<std::unique_ptr<ExampleParser>> Create(
      tf::AttrSlice attrs, absl::Span<const Tensor> dense_defaults);
  // Cheap, because the tables are in `layout`.
  static absl::StatusOr<std::unique_ptr<ExampleParser>> Create(
      std::shared_ptr<const ExampleLayout> layout, std::vector<Tensor> dense_defaults);

  const example::ParsePlan& plan() const { return layout_->plan(); }
  const std::vector<Tensor>& dense_defaults() const { return dense_defaults_; }
  const tf::DataTypeVector& output_dtypes() const { return layout_->output_dtypes(); }
  std::vector<tf::PartialTensorShape> output_shapes(int64_t rows) const {
    return layout_->output_shapes(rows);
  }

  // Replaces `columns` with the outputs, in the order that ExampleLayout gives. An invalid record
  // is an InvalidArgument error, which describes the first such row.
  absl::Status Parse(absl::Span<const std::string_view> records, const ParseHooks& hooks,
                     std::vector<Tensor>* columns) const;
  // The same for one record, with no batch dimension.
  absl::Status ParseSingle(std::string_view record, const ParseHooks& hooks,
                           std::vector<Tensor>* columns) const;
  // Every row at fault, after Parse has failed. Throws std::bad_alloc.
  std::vector<Mismatch> Mismatches(absl::Span<const std::string_view> records) const;

 private:
  ExampleParser(std::shared_ptr<const ExampleLayout> layout, std::vector<Tensor> dense_defaults)
      : layout_(std::move(layout)), dense_defaults_(std::move(dense_defaults)) {}

  std::shared_ptr<const ExampleLayout> layout_;
  std::vector<Tensor> dense_defaults_;
};

}  // namespace dataops

#endif  // CC_KERNELS_PARSE_EXAMPLE_PARSER_H_
