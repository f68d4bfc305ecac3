// Parses a batch of serialized Examples into arrays that the caller provides.
//
// The outputs are numbered: every dense feature; then every sparse feature's indices, their values
// and their shapes; then every ragged feature's values and their row splits.
#ifndef CC_CORE_EXAMPLE_BATCH_PARSER_H_
#define CC_CORE_EXAMPLE_BATCH_PARSER_H_

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "cc/core/base/shared_rows.h"
#include "cc/core/base/stats.h"
#include "cc/core/base/status.h"
#include "cc/core/example/decoder.h"
#include "cc/core/example/errors.h"

namespace dataops::example {

// How a schema's columns divide: the dense ones come first, then the sparse, then the ragged.
struct OutputLayout {
  // The shape of one row of each dense column. Its first size is -1 if the column is padded.
  std::vector<std::vector<int64_t>> dense_shapes;
  size_t sparse = 0;
  std::vector<bool> has_int32_splits;  // For each ragged column.

  size_t dense() const { return dense_shapes.size(); }
  size_t ragged() const { return has_int32_splits.size(); }
};

struct BatchInput {
  const std::string_view* records = nullptr;
  size_t rows = 0;
  bool batched = true;  // If not, there is one row, and the outputs have no batch dimension.
  // Optional: what an error message starts with. The default is "row 3".
  std::function<std::string(size_t row)> describe_row;
  // Optional: calls `work`, on any threads, for ranges that cover every row once, and waits for it.
  std::function<void(const RowWork& work)> for_rows;
};

// For one batch. `Buffers` is a Sink, as Decoder describes it, that also has:
//   Status Allocate(size_t output, const int64_t* shape, size_t rank);
//   void* Data(size_t output) const;
//   const void* Default(size_t dense_column) const;  // Null if there is none.
template <typename Buffers>
class BatchParser {
 public:
  BatchParser(const Schema& schema, const OutputLayout& layout, const BatchInput& input,
              Buffers& buffers)
      : schema_(schema),
        layout_(layout),
        input_(input),
        buffers_(buffers),
        decoder_(schema, input.records, input.rows, buffers) {}

  // An invalid record is a kInvalidArgument error, which describes the first such row. Throws
  // std::bad_alloc.
  Status Parse() {
    const Stopwatch parsing(Stat::kParsing);
    bool all_fixed = layout_.sparse + layout_.ragged() == 0;
    for (size_t c = 0; c < layout_.dense(); ++c) {
      if (column(c).layout != Layout::kFixed) {
        all_fixed = false;
        continue;
      }
      // A mistaken shape should be reported as one, not exhaust the memory first.
      if (input_.rows > 0 && !HasDefault(c) && column(c).width > input_.records[0].size()) {
        return FirstError();
      }
      DATAOPS_RETURN_IF_ERROR(AllocateDense(c));
    }
    DATAOPS_RETURN_IF_ERROR(
        ForRows([&](size_t begin, size_t end) { return decoder_.Scan(begin, end); }));
    if (all_fixed) return {};

    decoder_.Measure();
    for (size_t c = 0; c < layout_.dense(); ++c) {
      if (column(c).layout == Layout::kPadded) DATAOPS_RETURN_IF_ERROR(AllocateDense(c));
    }
    for (size_t i = 0; i < layout_.sparse; ++i) DATAOPS_RETURN_IF_ERROR(AllocateSparse(i));
    for (size_t i = 0; i < layout_.ragged(); ++i) DATAOPS_RETURN_IF_ERROR(AllocateRagged(i));
    return ForRows([&](size_t begin, size_t end) {
      for (size_t i = 0; i < layout_.sparse; ++i) WriteIndices(i, begin, end);
      return decoder_.Fill(begin, end);
    });
  }

 private:
  const Column& column(size_t c) const { return schema_.columns()[c]; }
  int64_t rows() const { return static_cast<int64_t>(input_.rows); }
  bool HasDefault(size_t c) const { return c < layout_.dense() && buffers_.Default(c) != nullptr; }

  template <typename T>
  T* Data(size_t output) const {
    return static_cast<T*>(buffers_.Data(output));
  }

  Status Allocate(size_t output, std::initializer_list<int64_t> shape) {
    return buffers_.Allocate(output, shape.begin(), shape.size());
  }

  Status AllocateDense(size_t c) {
    shape_.assign(input_.batched, rows());
    for (const int64_t size : layout_.dense_shapes[c]) {
      shape_.push_back(size >= 0 ? size : decoder_.longest(c) / column(c).width);
    }
    DATAOPS_RETURN_IF_ERROR(buffers_.Allocate(c, shape_.data(), shape_.size()));
    decoder_.output(c) = {Data<void>(c), buffers_.Default(c)};
    return {};
  }

  Status AllocateSparse(size_t i) {
    const size_t c = layout_.dense() + i;
    const size_t values = c + layout_.sparse;
    const size_t shape = values + layout_.sparse;
    const int64_t count = decoder_.offsets(c).back();
    const int64_t rank = input_.batched ? 2 : 1;
    DATAOPS_RETURN_IF_ERROR(Allocate(c, {count, rank}));
    DATAOPS_RETURN_IF_ERROR(Allocate(values, {count}));
    DATAOPS_RETURN_IF_ERROR(Allocate(shape, {rank}));
    if (input_.batched) Data<int64_t>(shape)[0] = rows();
    Data<int64_t>(shape)[rank - 1] = decoder_.longest(c);
    decoder_.output(c).values = Data<void>(values);
    return {};
  }

  void WriteIndices(size_t i, size_t begin, size_t end) const {
    const size_t c = layout_.dense() + i;
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    const bool batched = input_.batched;
    int64_t* index = Data<int64_t>(c) + offsets[begin] * (batched ? 2 : 1);
    for (size_t row = begin; row < end; ++row) {
      const size_t count = offsets[row + 1] - offsets[row];
      for (size_t place = 0; place < count; ++place) {
        if (batched) *index++ = row;
        *index++ = place;
      }
    }
  }

  Status AllocateRagged(size_t i) {
    const size_t c = layout_.dense() + layout_.sparse + i;
    const size_t values = c + 2 * layout_.sparse;
    const size_t splits = values + layout_.ragged();
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    const int64_t count = offsets.back();
    DATAOPS_RETURN_IF_ERROR(Allocate(splits, {rows() + 1}));
    if (!layout_.has_int32_splits[i]) {
      std::copy(offsets.begin(), offsets.end(), Data<int64_t>(splits));
    } else if (count <= std::numeric_limits<int32_t>::max()) {
      std::copy(offsets.begin(), offsets.end(), Data<int32_t>(splits));
    } else {
      return Error(Code::kInvalidArgument, DescribeFeature(column(c).key), " has ", count,
                   " values in this batch, too many for int32 row splits");
    }
    DATAOPS_RETURN_IF_ERROR(Allocate(values, {count}));
    decoder_.output(c).values = Data<void>(values);
    return {};
  }

  template <typename Step>
  Status ForRows(Step step) const {
    std::atomic<bool> invalid = false;
    std::atomic<bool> exhausted = false;
    const auto work = [&](size_t begin, size_t end) {
      const Status status = CatchOutOfMemory([&] {
        if (!invalid && !exhausted && !step(begin, end)) invalid = true;
        return Status();
      });
      if (!status.ok()) exhausted = true;
    };
    input_.for_rows ? input_.for_rows(work) : work(0, input_.rows);
    if (exhausted) throw std::bad_alloc();
    return invalid ? FirstError() : Status();
  }

  Status FirstError() const {
    std::vector<bool> has_default(schema_.columns().size());
    for (size_t c = 0; c < has_default.size(); ++c) has_default[c] = HasDefault(c);
    for (size_t row = 0; row < input_.rows; ++row) {
      const std::string problem = Diagnose(schema_, has_default, input_.records[row]);
      if (problem.empty()) continue;
      Count(Stat::kMismatchedRecords);
      return Error(Code::kInvalidArgument,
                   input_.describe_row ? input_.describe_row(row) : Concat("row ", row), ": ",
                   problem);
    }
    return Status(Code::kInternal, "the decoder refused a batch in which every Example is valid");
  }

  const Schema& schema_;
  const OutputLayout& layout_;
  const BatchInput& input_;
  Buffers& buffers_;
  Decoder<Buffers> decoder_;
  std::vector<int64_t> shape_;  // A member, to keep its allocation.
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_BATCH_PARSER_H_
