// Parses a batch of serialized Examples or SequenceExamples into the outputs of a ParsePlan.
#ifndef CC_CORE_EXAMPLE_BATCH_PARSER_H_
#define CC_CORE_EXAMPLE_BATCH_PARSER_H_

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/base/stats.h"
#include "cc/core/example/batch_outputs.h"
#include "cc/core/example/decoder.h"
#include "cc/core/example/list_parser.h"

namespace dataops::example {

// For one batch. BatchOutputs describes `Buffers`.
template <typename Buffers>
class BatchParser {
 public:
  BatchParser(const ParsePlan& plan, const BatchInput& input, Buffers& buffers)
      : plan_(plan),
        features_(plan.features()),
        input_(input),
        outputs_(input, buffers),
        decoder_(plan.schema(input.batched), input.records, input.rows, buffers) {
    if (plan.lists()) lists_.emplace(plan, input, outputs_);
  }

  // An invalid record is a kInvalidArgument error, which describes the first such row. Throws
  // std::bad_alloc.
  Status Parse() {
    const Stopwatch parsing(Stat::kParsing);
    bool all_fixed = features_.sparse.empty() && features_.ragged.empty() && !lists_;
    for (size_t c = 0; c < dense(); ++c) {
      if (column(c).layout != Layout::kFixed) {
        all_fixed = false;
        continue;
      }
      // A mistaken shape should be reported as one, not exhaust the memory first.
      if (input_.rows > 0 && !HasDefault(c) && column(c).width > input_.records[0].size()) {
        return FirstError();
      }
      DATAOPS_RETURN_IF_ERROR(AllocateDense(c, -1));
    }
    DATAOPS_RETURN_IF_ERROR(ForRows([&](size_t begin, size_t end) {
      return decoder_.Scan(begin, end) && (!lists_ || lists_->Scan(begin, end));
    }));
    if (all_fixed) return {};

    decoder_.Measure();
    for (size_t c = 0; c < dense(); ++c) {
      if (column(c).layout != Layout::kPadded) continue;
      DATAOPS_RETURN_IF_ERROR(AllocateDense(c, decoder_.longest(c) / column(c).width));
    }
    for (size_t i = 0; i < sparse(); ++i) DATAOPS_RETURN_IF_ERROR(AllocateSparse(i));
    for (size_t i = 0; i < ragged(); ++i) DATAOPS_RETURN_IF_ERROR(AllocateRagged(i));
    if (lists_) DATAOPS_RETURN_IF_ERROR(lists_->Allocate());
    return ForRows([&](size_t begin, size_t end) {
      for (size_t i = 0; i < sparse(); ++i) WriteIndices(i, begin, end);
      return decoder_.Fill(begin, end) && (!lists_ || lists_->Fill(begin, end));
    });
  }

 private:
  const Column& column(size_t c) const { return plan_.schema(input_.batched).columns()[c]; }
  size_t dense() const { return features_.dense.size(); }
  size_t sparse() const { return features_.sparse.size(); }
  size_t ragged() const { return features_.ragged.size(); }
  bool HasDefault(size_t c) const { return outputs_.buffers().Default(c) != nullptr; }

  Status AllocateDense(size_t c, int64_t steps) {
    const size_t values = plan_.OutputOf(c, Part::kValues);
    DATAOPS_RETURN_IF_ERROR(outputs_.AllocateRows(values, steps, features_.dense[c].shape));
    decoder_.output(c) = {outputs_.buffers().Data(values), outputs_.buffers().Default(c)};
    return {};
  }

  Status AllocateSparse(size_t i) {
    const size_t c = dense() + i;
    const auto output_of = [&](Part part) { return plan_.OutputOf(c, part); };
    DATAOPS_RETURN_IF_ERROR(
        outputs_.AllocateSparse(output_of, decoder_.offsets(c).back(), {decoder_.longest(c)}));
    decoder_.output(c).values = outputs_.buffers().Data(output_of(Part::kValues));
    return {};
  }

  void WriteIndices(size_t i, size_t begin, size_t end) const {
    const size_t c = dense() + i;
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    const bool batched = input_.batched;
    int64_t* index = outputs_.template Data<int64_t>(plan_.OutputOf(c, Part::kIndices)) +
                     offsets[begin] * (batched ? 2 : 1);
    for (size_t row = begin; row < end; ++row) {
      const size_t count = offsets[row + 1] - offsets[row];
      for (size_t value = 0; value < count; ++value) {
        if (batched) *index++ = row;
        *index++ = value;
      }
    }
  }

  Status AllocateRagged(size_t i) {
    const size_t c = dense() + sparse() + i;
    const size_t values = plan_.OutputOf(c, Part::kValues);
    const std::vector<size_t>& offsets = decoder_.offsets(c);
    DATAOPS_RETURN_IF_ERROR(
        outputs_.WriteSplits(plan_.OutputOf(c, Part::kRowSplits), features_.ragged[i], offsets));
    DATAOPS_RETURN_IF_ERROR(outputs_.Allocate(values, {offsets.back()}));
    decoder_.output(c).values = outputs_.buffers().Data(values);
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
    std::vector<bool> has_default(dense());
    for (size_t c = 0; c < has_default.size(); ++c) has_default[c] = HasDefault(c);
    for (size_t row = 0; row < input_.rows; ++row) {
      const std::string problem = plan_.Problem(has_default, input_.batched, input_.records[row]);
      if (problem.empty()) continue;
      Count(Stat::kMismatchedRecords);
      return Error(Code::kInvalidArgument,
                   input_.describe_row ? input_.describe_row(row) : Concat("row ", row), ": ",
                   problem);
    }
    return Status(Code::kInternal, "the decoder refused a batch in which every record is valid");
  }

  const ParsePlan& plan_;
  const FeatureSet& features_;
  const BatchInput& input_;
  BatchOutputs<Buffers> outputs_;
  Decoder<Buffers> decoder_;
  std::optional<ListParser<Buffers>> lists_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_BATCH_PARSER_H_
