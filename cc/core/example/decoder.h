// Decodes a batch of serialized Examples into columns that the caller allocates.
//
// A few rows at a time, it first locates every feature and then decodes column by column. Each
// inner loop thus sees one kind of value and writes to one array, in whatever order the features
// were written.
#ifndef CC_CORE_EXAMPLE_DECODER_H_
#define CC_CORE_EXAMPLE_DECODER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "cc/core/example/schema.h"
#include "cc/core/example/typed_values.h"

namespace dataops::example {

// Where a column goes. Both arrays hold float, int64_t or Sink::String, by the column's kind.
struct Output {
  void* values = nullptr;
  // kFixed: the row that stands in for a missing feature, or null if the feature is required.
  // kPadded: the one value to pad with.
  const void* fill = nullptr;
};

// The steps, in order:
//   1. Set output(c) of the kFixed columns, with room for `rows * width` values.
//   2. Scan every row.
//   3. Measure, and set output(c) of the others: `rows * longest(c)` values if kPadded, else
//      `offsets(c)[rows]`.
//   4. Fill every row.
// Scan and Fill may run on several threads for disjoint rows. They return false if a record is
// invalid, and Diagnose then tells why.
//
// Sink stores strings, each output at most once:
//   using String = ...;
//   void Assign(size_t row, std::string_view value, String* out) const;
//   void Copy(const String& fill, String* out) const;
template <typename Sink>
class Decoder {
 public:
  // Keeps pointers to all of its arguments.
  Decoder(const Schema& schema, const std::string_view* records, size_t rows, const Sink& sink)
      : schema_(schema), records_(records), sink_(sink), states_(columns().size()) {
    for (size_t c = 0; c < states_.size(); ++c) {
      if (columns()[c].layout == Layout::kFixed) continue;
      states_[c].lists.resize(rows);
      states_[c].offsets.resize(rows + 1);
    }
  }

  Output& output(size_t column) { return states_[column].output; }
  size_t longest(size_t column) const { return states_[column].longest; }
  // The number of values before each row, and after the last.
  const std::vector<size_t>& offsets(size_t column) const { return states_[column].offsets; }

  bool Scan(size_t begin, size_t end) {
    const size_t stride = states_.size();
    std::vector<std::string_view> features(std::min(kBlockRows, end - begin) * stride);
    const KeyOrder order =
        end - begin >= kBlockRows ? schema_.LearnOrder(records_[begin]) : KeyOrder();
    for (size_t first = begin; first < end; first += kBlockRows) {
      const size_t last = std::min(end, first + kBlockRows);
      // Null views are all zeros, and the compiler would store them one by one.
      if (stride > 0)
        std::memset(static_cast<void*>(&features[0]), 0, features.size() * sizeof features[0]);
      Defect defect;
      for (size_t row = first; row < last; ++row) {
        if (row + 1 < end) Prefetch(records_[row + 1], 1024);
        if (!schema_.Locate(records_[row], order, features.data() + (row - first) * stride,
                            &defect)) {
          return false;
        }
      }
      for (size_t c = 0; c < stride; ++c) {
        const Block block{first, last, &features[c], stride};
        const bool valid = columns()[c].layout != Layout::kFixed
                               ? CountBlock(c, block)
                               : WithValues(c, [&](auto* out) { return ReadBlock(c, block, out); });
        if (!valid) return false;
      }
    }
    return true;
  }

  void Measure() {
    for (State& state : states_) {
      for (size_t row = 1; row < state.offsets.size(); ++row) {
        state.longest = std::max(state.longest, state.offsets[row]);
        state.offsets[row] += state.offsets[row - 1];
      }
    }
  }

  bool Fill(size_t begin, size_t end) const {
    for (size_t first = begin; first < end; first += kBlockRows) {
      const size_t last = std::min(end, first + kBlockRows);
      for (size_t c = 0; c < states_.size(); ++c) {
        if (columns()[c].layout == Layout::kFixed) continue;
        if (!WithValues(c, [&](auto* out) { return FillBlock(c, first, last, out); })) return false;
      }
    }
    return true;
  }

 private:
  // Few enough that the records are still in the first-level cache when their columns are read.
  static constexpr size_t kBlockRows = 16;

  struct State {
    Output output;
    std::vector<List> lists;
    std::vector<size_t> offsets;  // Until Measure, offsets[row + 1] is the length of the row.
    size_t longest = 0;
  };

  // One column's features in the rows [first, last).
  struct Block {
    size_t first;
    size_t last;
    const std::string_view* features;
    size_t stride;

    std::string_view operator[](size_t row) const { return features[(row - first) * stride]; }
  };

  const std::vector<Column>& columns() const { return schema_.columns(); }

  template <typename Work>
  bool WithValues(size_t column, Work&& work) const {
    return WithType<Sink>(columns()[column].kind, states_[column].output.values, work);
  }

  template <typename T>
  bool ReadBlock(size_t column, const Block& block, T* values) const {
    const size_t width = columns()[column].width;
    const T* const fill = static_cast<const T*>(states_[column].output.fill);
    for (size_t row = block.first; row < block.last; ++row) {
      if (width == 1) row = ReadScalars(block, row, values);
      if (row == block.last) break;
      if (!ReadRow(row, block[row], fill, values + row * width, width)) return false;
    }
    return true;
  }

  // Reads rows for as long as they hold one value in the usual form, and returns the first that
  // does not. Not inlined, so that the loop has the registers to itself.
  template <typename T>
  __attribute__((noinline)) size_t ReadScalars(const Block& block, size_t row, T* values) const {
    // Local copies, because a store of bytes might otherwise change them.
    const size_t last = block.last;
    const size_t stride = block.stride;
    size_t at = (row - block.first) * stride;
    for (const std::string_view* const features = block.features; row < last; ++row, at += stride) {
      std::string_view payload;
      if (!MatchShortList(features[at], kKindOf<T>, &payload)) break;
      if (!ReadScalar(sink_, row, payload, values + row)) break;
    }
    return row;
  }

  template <typename T>
  bool ReadRow(size_t row, std::string_view feature, const T* fill, T* values, size_t width) const {
    if (feature.empty()) {
      if (fill == nullptr || !schema_.IsMissing(feature)) return false;
      for (size_t i = 0; i < width; ++i) Copy(fill[i], &values[i]);
      return true;
    }
    List list;
    return OpenList(feature, kKindOf<T>, schema_.dialect(), &list) &&
           ReadList(sink_, row, list, values, width);
  }

  bool CountBlock(size_t column, const Block& block) {
    const Column& spec = columns()[column];
    State& state = states_[column];
    for (size_t row = block.first; row < block.last; ++row) {
      const std::string_view feature = block[row];
      if (feature.empty()) continue;
      if (!OpenList(feature, spec.kind, schema_.dialect(), &state.lists[row])) return false;
      const size_t count = CountValues(state.lists[row], spec.kind);
      if (spec.layout == Layout::kPadded && spec.width > 1 && count % spec.width != 0) return false;
      state.offsets[row + 1] = count;
    }
    return true;
  }

  template <typename T>
  bool FillBlock(size_t column, size_t first, size_t last, T* values) const {
    const State& state = states_[column];
    const bool padded = columns()[column].layout == Layout::kPadded;
    const size_t padded_count = padded ? state.longest : 0;
    const T* const fill = static_cast<const T*>(state.output.fill);
    for (size_t row = first; row < last; ++row) {
      const size_t count = state.offsets[row + 1] - state.offsets[row];
      T* const out = values + (padded ? row * padded_count : state.offsets[row]);
      if (!ReadList(sink_, row, state.lists[row], out, count)) return false;
      if constexpr (kKindOf<T> == Kind::kBytes) {
        for (size_t i = count; i < padded_count; ++i) sink_.Copy(*fill, &out[i]);
      } else if (padded) {
        std::fill(out + count, out + padded_count, *fill);
      }
    }
    return true;
  }

  template <typename T>
  void Copy(const T& fill, T* out) const {
    if constexpr (kKindOf<T> == Kind::kBytes) {
      sink_.Copy(fill, out);
    } else {
      *out = fill;
    }
  }

  const Schema& schema_;
  const std::string_view* const records_;
  const Sink& sink_;
  std::vector<State> states_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_DECODER_H_
