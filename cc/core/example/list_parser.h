// Parses the feature lists of a batch of SequenceExamples, for BatchParser.
#ifndef CC_CORE_EXAMPLE_LIST_PARSER_H_
#define CC_CORE_EXAMPLE_LIST_PARSER_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <string_view>
#include <vector>

#include "cc/core/example/batch_outputs.h"
#include "cc/core/example/steps.h"
#include "cc/core/example/typed_values.h"

namespace dataops::example {

// Scan every row, Allocate, and then Fill every row. Scan and Fill may run on several threads for
// disjoint rows, and return false if a record is invalid.
template <typename Buffers>
class ListParser {
 public:
  ListParser(const ParsePlan& plan, const BatchInput& input, BatchOutputs<Buffers>& outputs)
      : plan_(plan),
        schema_(plan.list_schema()),
        lists_(*plan.lists()),
        input_(input),
        outputs_(outputs),
        located_(input.rows * schema_.columns().size()),
        states_(schema_.columns().size(), State(input.rows)) {}

  bool Scan(size_t begin, size_t end) {
    for (size_t row = begin; row < end; ++row) {
      if (row + 1 < end) Prefetch(input_.records[row + 1], kPrefetchedBytes);
      std::string_view* const lists = located_.data() + row * states_.size();
      if (Defect defect; !schema_.Locate(input_.records[row], {}, lists, &defect)) return false;
      for (size_t c = 0; c < states_.size(); ++c) {
        if (!(IsDense(c) ? CountSteps(c, row) : CountStepsAndValues(c, row))) return false;
      }
    }
    return true;
  }

  Status Allocate() {
    size_t c = 0;
    for (State& state : states_) {
      state.most_steps = *std::max_element(state.steps.begin(), state.steps.end());
      state.most_values = *std::max_element(state.widest.begin(), state.widest.end());
      std::partial_sum(state.steps.begin(), state.steps.end(), state.steps.begin());
      std::partial_sum(state.values.begin(), state.values.end(), state.values.begin());
      DATAOPS_RETURN_IF_ERROR(IsDense(c)    ? AllocateDense(c)
                              : IsSparse(c) ? AllocateSparse(c)
                                            : AllocateRagged(c));
      ++c;
    }
    return {};
  }

  bool Fill(size_t begin, size_t end) const {
    for (size_t row = begin; row < end; ++row) {
      for (size_t c = 0; c < states_.size(); ++c) {
        const auto fill = [&](auto* values) {
          return IsDense(c)               ? FillDense(c, row, values)
                 : IsSparse(c)            ? FillSparse(c, row, values)
                 : Ragged(c).int32_splits ? FillRagged<int32_t>(c, row, values)
                                          : FillRagged<int64_t>(c, row, values);
        };
        if (!WithType<Buffers>(column(c).kind, states_[c].values_out, fill)) return false;
      }
    }
    return true;
  }

 private:
  static constexpr size_t kPrefetchedBytes = 8192;

  struct State {
    explicit State(size_t rows) : steps(rows + 1), values(rows + 1), widest(rows + 1) {}

    // [row + 1] is the number in a row. Allocate makes the first two running totals.
    std::vector<size_t> steps, values, widest;
    size_t most_steps = 0;   // In a row.
    size_t most_values = 0;  // In a step.
    void* values_out = nullptr;
    void* structure_out = nullptr;  // The lengths, the indices, or the splits of steps into values.
  };

  const Column& column(size_t c) const { return schema_.columns()[c]; }
  size_t dense() const { return lists_.dense.size(); }
  size_t sparse() const { return lists_.sparse.size(); }
  bool IsDense(size_t c) const { return c < dense(); }
  bool IsSparse(size_t c) const { return c < dense() + sparse(); }
  const Feature& Ragged(size_t c) const { return lists_.ragged[c - dense() - sparse()]; }
  Cursor Steps(size_t c, size_t row) const {
    return Cursor::Over(located_[row * states_.size() + c]);
  }

  // The loops over steps are not inlined, so that each has the registers to itself.
  __attribute__((noinline)) bool CountSteps(size_t c, size_t row) {
    Cursor steps = Steps(c, row);
    if (steps.at == nullptr) return lists_.dense[c].may_be_missing;
    const Kind kind = column(c).kind;
    const size_t width = column(c).width;
    size_t count = 0;
    for (List list; !steps.empty(); ++count) {
      // A mistaken shape should be reported as one, not exhaust the memory first.
      if (!OpenStep(&steps, kind, &list) || list.bytes.size() < width) return false;
    }
    states_[c].steps[row + 1] = count;
    return true;
  }

  __attribute__((noinline)) bool CountStepsAndValues(size_t c, size_t row) {
    const Kind kind = column(c).kind;
    size_t count = 0, values = 0, widest = 0;
    for (Cursor steps = Steps(c, row); !steps.empty(); ++count) {
      List list;
      if (!OpenStep(&steps, kind, &list)) return false;
      const size_t width = CountStepValues(list, kind);
      values += width;
      widest = std::max(widest, width);
    }
    states_[c].steps[row + 1] = count;
    states_[c].values[row + 1] = values;
    states_[c].widest[row + 1] = widest;
    return true;
  }

  void SetOutputs(size_t c, size_t values, size_t structure) {
    states_[c].values_out = outputs_.template Data<void>(values);
    states_[c].structure_out = outputs_.template Data<void>(structure);
  }

  Status AllocateDense(size_t c) {
    const size_t values = plan_.ListOutputOf(c, Part::kValues);
    const size_t lengths = plan_.ListOutputOf(c, Part::kLengths);
    DATAOPS_RETURN_IF_ERROR(
        outputs_.AllocateRows(values, states_[c].most_steps, lists_.dense[c].shape));
    DATAOPS_RETURN_IF_ERROR(outputs_.AllocateRows(lengths, -1, {}));
    SetOutputs(c, values, lengths);
    return {};
  }

  Status AllocateSparse(size_t c) {
    const State& state = states_[c];
    const auto output_of = [&](Part part) { return plan_.ListOutputOf(c, part); };
    DATAOPS_RETURN_IF_ERROR(outputs_.AllocateSparse(output_of, state.values.back(),
                                                    {state.most_steps, state.most_values}));
    SetOutputs(c, output_of(Part::kValues), output_of(Part::kIndices));
    return {};
  }

  Status AllocateRagged(size_t c) {
    const State& state = states_[c];
    const size_t values = plan_.ListOutputOf(c, Part::kValues);
    const size_t outer = plan_.ListOutputOf(c, Part::kRowSplits);
    const size_t inner = plan_.ListOutputOf(c, Part::kStepSplits);
    DATAOPS_RETURN_IF_ERROR(outputs_.WriteSplits(outer, Ragged(c), state.steps));
    DATAOPS_RETURN_IF_ERROR(
        outputs_.AllocateSplits(inner, Ragged(c), state.steps.back(), state.values.back()));
    DATAOPS_RETURN_IF_ERROR(outputs_.Allocate(values, {state.values.back()}));
    SetOutputs(c, values, inner);
    std::memset(state.structure_out, 0, Ragged(c).int32_splits ? sizeof(int32_t) : sizeof(int64_t));
    return {};
  }

  template <typename T>
  __attribute__((always_inline)) bool ReadStep(size_t row, List list, T* values,
                                               size_t count) const {
    if constexpr (kKindOf<T> == Kind::kInt64) {
      if (IsShortRun(list)) return ReadShortRun(list.bytes, values, count);
    } else if (list.packed && count == 1) {
      return ReadScalar(outputs_.buffers(), row, {list.bytes.at, list.bytes.size()}, values);
    }
    if (list.bytes.empty()) return count == 0;
    return ReadList(outputs_.buffers(), row, list, values, count);
  }

  template <typename T>
  __attribute__((noinline)) bool FillDense(size_t c, size_t row, T* values) const {
    const State& state = states_[c];
    const size_t width = column(c).width;
    values += row * state.most_steps * width;
    T* const end = values + state.most_steps * width;
    static_cast<int64_t*>(state.structure_out)[row] = state.steps[row + 1] - state.steps[row];
    for (Cursor steps = Steps(c, row); !steps.empty(); values += width) {
      List list;
      if (!OpenStep(&steps, kKindOf<T>, &list) || !ReadStep(row, list, values, width)) return false;
    }
    if constexpr (kKindOf<T> == Kind::kBytes) {
      for (; values != end; ++values) outputs_.buffers().Assign(row, "", values);
    } else {
      std::fill(values, end, T{});
    }
    return true;
  }

  // Calls `note` with the number of values in each step.
  template <typename T, typename Note>
  __attribute__((noinline)) bool FillJoined(size_t c, size_t row, T* values, Note note) const {
    values += states_[c].values[row];
    for (Cursor steps = Steps(c, row); !steps.empty();) {
      List list;
      if (!OpenStep(&steps, kKindOf<T>, &list)) return false;
      const size_t count = CountStepValues(list, kKindOf<T>);
      if (!ReadStep(row, list, values, count)) return false;
      values += count;
      note(count);
    }
    return true;
  }

  template <typename T>
  bool FillSparse(size_t c, size_t row, T* values) const {
    const bool batched = input_.batched;
    int64_t* index = static_cast<int64_t*>(states_[c].structure_out) +
                     states_[c].values[row] * (batched ? 3 : 2);
    size_t step = 0;
    return FillJoined(c, row, values, [&](size_t count) {
      for (size_t value = 0; value < count; ++value) {
        if (batched) *index++ = row;
        *index++ = step;
        *index++ = value;
      }
      ++step;
    });
  }

  template <typename Split, typename T>
  bool FillRagged(size_t c, size_t row, T* values) const {
    Split* split = static_cast<Split*>(states_[c].structure_out) + states_[c].steps[row];
    size_t total = states_[c].values[row];
    return FillJoined(c, row, values, [&](size_t count) { *++split = total += count; });
  }

  const ParsePlan& plan_;
  const Schema& schema_;
  const FeatureSet& lists_;
  const BatchInput& input_;
  BatchOutputs<Buffers>& outputs_;
  std::vector<std::string_view> located_;  // Each row's serialized FeatureLists.
  std::vector<State> states_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_LIST_PARSER_H_
