// Arrow's types and arrays as plain values, which TableParser makes and export.h hands out.
//
// Strings and lists have 64-bit offsets, so no size of batch or value can overflow them. The rows
// [7, 8], null and [] are a list with the validity bits 1, 0, 1, the offsets 0, 2, 2, 2, and a
// child that holds 7 and 8.
#ifndef CC_CORE_ARROW_ARRAY_H_
#define CC_CORE_ARROW_ARRAY_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/decode/array.h"

namespace dataops::arrow {

struct Field {
  std::string name;
  std::string format;  // Arrow's code for the type.
  std::vector<Field> children = {};
  std::vector<std::pair<std::string, std::string>> metadata = {};
};

struct Array {
  uint64_t bytes() const;  // That it holds, with its children.

  int64_t length = 0;
  int64_t nulls = 0;
  std::vector<BlockRef> buffers = {};  // The first has the validity bits, or is null if all are 1.
  std::vector<Array> children = {};
};

// Values of `format` inside a list for each size of `shape`. A size of -1 may vary.
Field NestedField(std::string name, const std::string& format, const std::vector<int64_t>& shape);

// Divides `values` into `length` lists of one size.
Array FixedLists(Array values, int64_t length);
// `offsets` holds `length + 1` of them.
Array Lists(Array values, int64_t length, BlockRef offsets);
// Makes those entries null. They must be distinct.
void SetNulls(const std::vector<size_t>& entries, Array* array);

const char* FormatOf(decode::DType dtype);  // Arrow has no bfloat16, which becomes float32.
// The values of `array` in one dimension. Only bools and bfloat16s are copied.
Array Flattened(const decode::Array& array);

}  // namespace dataops::arrow

#endif  // CC_CORE_ARROW_ARRAY_H_
