// Encodes rows of columns that lie in flat arrays, as NumPy's and Arrow's do. It reads nothing of
// Python's, so the writer runs it on any thread.
//
// The values [7, 8, 9] with the splits [0, 2, 2, 3] are the features [7, 8], [] and [9]. Those are
// three rows, or with the steps [0, 1, 3] the two feature lists [[7, 8]] and [[], [9]].
#ifndef CC_CORE_EXAMPLE_FLAT_COLUMN_H_
#define CC_CORE_EXAMPLE_FLAT_COLUMN_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/example/encoder.h"

namespace dataops::example {

struct StringArray {
  enum class Layout {
    kPadded,   // An item is the string and NULs after it.
    kFixed,    // An item is the string.
    kOffsets,  // An item of 4 or 8 bytes says where it begins in the buffer, and the next one ends.
    kViews,    // An item is one of Arrow's views, of 16 bytes.
  };

  // False if the string would lie outside the buffers.
  bool Get(size_t index, std::string_view* value) const;

  Layout layout = Layout::kFixed;
  const char* items = nullptr;
  size_t item_bytes = 0;
  size_t count = 0;  // Of strings. Offsets have one item more.
  std::vector<std::string_view> buffers;
  const int64_t* picks = nullptr;  // If set, value i is string picks[i].
};

// It owns none of its arrays. Their offsets are checked as they are read.
struct FlatColumn {
  explicit FlatColumn(std::string_view name) : key(name) {}

  EncodedKey key;
  std::optional<Kind> kind;  // Unset only if there are no values.
  size_t values = 0;
  const void* numbers = nullptr;  // int64_t or float.
  StringArray strings;

  size_t features = 0;
  size_t width = 1;  // The values of each feature, unless there are splits.
  const int64_t* splits = nullptr;
  const bool* missing = nullptr;  // For each row.

  const int64_t* steps = nullptr;  // If set, a row is a feature list.
  const bool* missing_steps = nullptr;
};

// Makes one record after another. Its methods throw std::bad_alloc.
class RowEncoder {
 public:
  // False if an offset is out of range.
  bool Add(const FlatColumn& column, size_t row);

  // For values that are not in a FlatColumn.
  Encoder& features() { return features_; }
  SequenceEncoder& feature_lists() { return feature_lists_; }

  // Valid until the next call.
  std::string_view Finish(bool is_sequence) {
    const std::string_view example = features_.Finish();
    return is_sequence ? feature_lists_.Finish(example) : example;
  }

 private:
  static bool FindValues(const FlatColumn& column, size_t feature, size_t* begin, size_t* end);
  bool ReadStrings(const FlatColumn& column, size_t begin, size_t end);
  bool AddFeatureList(const FlatColumn& column, size_t row);

  Encoder features_;
  SequenceEncoder feature_lists_;
  std::vector<std::string_view> strings_;
  std::vector<int64_t> integers_;
  std::vector<float> floats_;
};

inline bool StringArray::Get(size_t index, std::string_view* value) const {
  if (picks != nullptr) index = picks[index];
  if (index >= count) return false;
  const char* const item = items + index * item_bytes;
  size_t buffer = 0, begin = 0, end = item_bytes;
  if (layout == Layout::kOffsets) {
    begin = item_bytes == 4 ? Load<uint32_t>(item) : Load<uint64_t>(item);
    end = item_bytes == 4 ? Load<uint32_t>(item + 4) : Load<uint64_t>(item + 8);
  } else if (layout == Layout::kViews) {
    // A length, and then up to 12 bytes, or 4 of them and where to find them all.
    const size_t size = Load<uint32_t>(item);
    if (size <= 12) {
      *value = {item + 4, size};
      return true;
    }
    buffer = Load<uint32_t>(item + 8);
    begin = Load<uint32_t>(item + 12);
    end = begin + size;
  } else {
    while (layout == Layout::kPadded && end > 0 && item[end - 1] == '\0') --end;
    *value = {item, end};
    return true;
  }
  if (buffer >= buffers.size() || begin > end || end > buffers[buffer].size()) return false;
  *value = {buffers[buffer].data() + begin, end - begin};
  return true;
}

inline bool RowEncoder::FindValues(const FlatColumn& column, size_t feature, size_t* begin,
                                   size_t* end) {
  *begin = column.splits != nullptr ? column.splits[feature] : feature * column.width;
  *end = column.splits != nullptr ? column.splits[feature + 1] : *begin + column.width;
  return *begin <= *end && *end <= column.values;
}

inline bool RowEncoder::Add(const FlatColumn& column, size_t row) {
  if (column.missing != nullptr && column.missing[row]) return true;
  if (column.steps != nullptr) return AddFeatureList(column, row);
  size_t begin, end;
  if (!FindValues(column, row, &begin, &end)) return false;
  if (column.kind == Kind::kBytes) {
    std::string_view value;
    if (end - begin == 1) {
      if (!column.strings.Get(begin, &value)) return false;
      features_.AddString(column.key, value);
    } else {
      if (!ReadStrings(column, begin, end)) return false;
      features_.AddStrings(column.key, strings_.data(), strings_.size());
    }
  } else if (column.kind == Kind::kFloat) {
    features_.AddFloats(column.key, static_cast<const float*>(column.numbers) + begin, end - begin);
  } else if (column.kind == Kind::kInt64) {
    features_.AddInt64s(column.key, static_cast<const int64_t*>(column.numbers) + begin,
                        end - begin);
  } else {
    features_.AddKindless(column.key);
  }
  return true;
}

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_FLAT_COLUMN_H_
