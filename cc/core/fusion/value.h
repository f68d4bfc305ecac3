// One record's tensor, as a description of how to compute it. The operations of a Formula change
// only this description, and the Writer then moves each number once.
//
// `pad(cast(x[1:]) * 2, [[0, 2]])` of x = [5, 6, 7] is a value of shape [4] with two pieces. The
// first covers places 0 and 1: it views x from its second number, and its steps are a cast and a
// product. The second covers places 2 and 3, and views a zero with a stride of 0.
#ifndef CC_CORE_FUSION_VALUE_H_
#define CC_CORE_FUSION_VALUE_H_

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "cc/core/fusion/loops.h"

namespace dataops::fusion {

inline constexpr int kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

using Dims = std::array<int64_t, kMaxRank>;

struct Shape {
  // False if `sizes` has a negative one, or exceeds the limits above.
  bool Assign(const std::vector<int64_t>& sizes);
  std::vector<int64_t> ToVector() const { return {dims.begin(), dims.begin() + rank}; }

  int64_t operator[](int axis) const { return dims[axis]; }
  int64_t elements() const;
  bool operator==(const Shape& other) const;
  // In bytes, for numbers of `width` that lie in order.
  Dims Strides(int64_t width) const;

  int rank = 0;
  Dims dims = {};
};

struct View {
  const char* data = nullptr;  // Of the piece's first number.
  Dims strides = {};           // In bytes.
  int64_t width = 0;
};

// Input number `place` of the loop is the result so far. The others are the piece's next views.
struct Step {
  Loop loop;
  size_t place = 0;
};

// A box within a value, which is never empty. Its steps start from the first view.
struct Piece {
  Dims start = {}, size = {};
  std::vector<View> views;
  std::vector<Step> steps;
};

struct Value {
  static Value Over(DType dtype, const Shape& shape, const char* data, const Dims& strides);
  static Value Over(DType dtype, const Shape& shape, const char* data);
  static Value Text(const Shape& shape, std::vector<std::string_view> strings);

  int64_t width() const { return decode::InfoOf(dtype).size; }
  // Whether it is one view of memory, or empty.
  bool is_view() const { return pieces.empty() || (pieces.size() == 1 && pieces[0].steps.empty()); }

  // Keeps `count` places along `axis`, `step` apart. They must exist, and `step` be positive.
  void Cut(int axis, int64_t first, int64_t count, int64_t step = 1);
  void Flip(int axis);
  // Axis i becomes what axis `sources[i]` was, or has size 1 if that is -1. Only axes of size 1 may
  // be left out.
  void Rearrange(const std::vector<int>& sources);
  // Repeats an axis of size 1.
  void Stretch(int axis, int64_t size);

  DType dtype = DType::kUint8;
  Shape shape;
  std::vector<Piece> pieces;  // They tile the shape. There are none if only shapes are computed.
  bool is_absent = false;     // It belongs to a branch that the record does not take.
  // It may hold strings instead of numbers.
  bool is_text = false;
  std::vector<std::string_view> strings;
};

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_VALUE_H_
