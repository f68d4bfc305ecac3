// The operations that move numbers without changing them.
#include <algorithm>
#include <numeric>
#include <utility>

#include "cc/core/fusion/call.h"

namespace dataops::fusion {
namespace {

using Numbers = std::vector<int64_t>;

std::vector<int> AxesOf(const Value& value) {
  std::vector<int> axes(value.shape.rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Status InsertAxis(const Call& call, int64_t given, Value* value, int* axis) {
  if (value->shape.rank == kMaxRank) return call.Decline("there are too many axes");
  DATAOPS_RETURN_IF_ERROR(call.Axis(given, value->shape.rank + 1, axis));
  std::vector<int> axes = AxesOf(*value);
  axes.insert(axes.begin() + *axis, -1);
  value->Rearrange(axes);
  return {};
}

// Whether `shape` differs from `from` only by axes of size 1. If so, says where each comes from.
bool MatchAxes(const Shape& from, const Shape& shape, std::vector<int>* sources) {
  int next = 0;
  for (int axis = 0; axis < shape.rank; ++axis) {
    while (next < from.rank && from[next] == 1) ++next;
    if (shape[axis] != 1 && (next == from.rank || from[next] != shape[axis])) return false;
    sources->push_back(shape[axis] == 1 ? -1 : next++);
  }
  return true;
}

// Whether the view is a constant, or has its numbers in order.
bool IsReshapable(const View& view, const Shape& shape, bool* is_constant) {
  const Dims in_order = shape.Strides(view.width);
  bool is_in_order = *is_constant = true;
  for (int axis = 0; axis < shape.rank; ++axis) {
    is_in_order &= shape[axis] == 1 || view.strides[axis] == in_order[axis];
    *is_constant &= shape[axis] == 1 || view.strides[axis] == 0;
  }
  return is_in_order || *is_constant;
}

Status Reshape(Call& call, Value* result) {
  Numbers sizes;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 1, &sizes));
  const Shape from = call[0].shape;
  Shape shape;
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) {
    *open = 1;
    DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &shape));
    if (shape.elements() == 0) return call.Decline("a size is ambiguous");
    *open = from.elements() / shape.elements();
  }
  DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &shape));
  if (shape.elements() != from.elements()) return call.Decline("the sizes differ");
  *result = call[0];
  if (std::vector<int> sources; !result->pieces.empty() && MatchAxes(from, shape, &sources)) {
    result->Rearrange(sources);
    return {};
  }
  bool is_constant = false;
  const auto fits = [&](const View& view) { return IsReshapable(view, from, &is_constant); };
  for (Piece& piece : result->pieces) {
    if (result->pieces.size() == 1 && std::all_of(piece.views.begin(), piece.views.end(), fits)) {
      for (View& view : piece.views)
        view.strides = fits(view) && is_constant ? Dims{} : shape.Strides(view.width);
      piece.size = shape.dims;
      piece.start = {};
      break;
    }
    Value stored;
    if (char* const data = call.Allocate(result->dtype, shape, &stored))
      DATAOPS_RETURN_IF_ERROR(call.writer.Write(*result, data));
    *result = std::move(stored);
    return {};
  }
  result->shape = shape;
  return {};
}

Status EnsureShape(Call& call, Value* result) {
  const Numbers sizes = call[0].shape.ToVector();
  const auto fits = [](int64_t size, int64_t wanted) { return wanted < 0 || size == wanted; };
  if (!std::equal(sizes.begin(), sizes.end(), call.numbers->begin(), call.numbers->end(), fits))
    return call.Decline("the shapes differ");
  *result = call[0];
  return {};
}

Status ExpandDims(Call& call, Value* result) {
  Numbers given;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 0, &given));
  int axis = 0;
  return InsertAxis(call, given[0], &(*result = call[0]), &axis);
}

Status Squeeze(Call& call, Value* result) {
  const Shape& shape = call[0].shape;
  std::vector<bool> is_named(shape.rank, call.numbers->empty());
  for (const int64_t given : *call.numbers) {
    int axis = 0;
    DATAOPS_RETURN_IF_ERROR(call.Axis(given, shape.rank, &axis));
    if (shape[axis] != 1) return call.Decline("the size is not 1");
    is_named[axis] = true;
  }
  std::vector<int> kept;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (!is_named[axis] || shape[axis] != 1) kept.push_back(axis);
  }
  (*result = call[0]).Rearrange(kept);
  return {};
}

Status DistinctAxes(Call& call, std::vector<int>* axes) {
  Numbers given;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 1, &given));
  for (const int64_t number : given) {
    int axis = 0;
    DATAOPS_RETURN_IF_ERROR(call.Axis(number, call[0].shape.rank, &axis));
    if (std::count(axes->begin(), axes->end(), axis) > 0) return call.Decline("an axis repeats");
    axes->push_back(axis);
  }
  return {};
}

Status Transpose(Call& call, Value* result) {
  std::vector<int> axes;
  DATAOPS_RETURN_IF_ERROR(DistinctAxes(call, &axes));
  if (static_cast<int>(axes.size()) != call[0].shape.rank)
    return call.Decline("an axis is missing");
  (*result = call[0]).Rearrange(axes);
  return {};
}

Status Reverse(Call& call, Value* result) {
  std::vector<int> axes;
  DATAOPS_RETURN_IF_ERROR(DistinctAxes(call, &axes));
  *result = call[0];
  for (const int axis : axes) result->Flip(axis);
  return {};
}

Status OneForEachAxis(Call& call, size_t input, Numbers* numbers) {
  DATAOPS_RETURN_IF_ERROR(call.Integers(input, 1, numbers));
  const bool fits = static_cast<int>(numbers->size()) == call[0].shape.rank;
  return fits ? Status() : call.Decline("the ranks differ");
}

Status Slice(Call& call, Value* result) {
  Numbers begin, size;
  DATAOPS_RETURN_IF_ERROR(OneForEachAxis(call, 1, &begin));
  DATAOPS_RETURN_IF_ERROR(OneForEachAxis(call, 2, &size));
  *result = call[0];
  for (int axis = 0; axis < result->shape.rank; ++axis) {
    const int64_t rest = result->shape[axis] - begin[axis];
    const int64_t count = size[axis] == -1 ? rest : size[axis];
    if (begin[axis] < 0 || count < 0 || count > rest) return call.Decline("it is out of range");
    result->Cut(axis, begin[axis], count);
  }
  return {};
}

// Python's `[begin:end:step]`, where null is a bound that was left out.
void CutAsPython(int axis, const int64_t* begin, const int64_t* end, int64_t step, Value* value) {
  const int64_t size = value->shape[axis];
  const auto place = [&](int64_t bound) {
    if (bound < 0) bound += size;
    return std::clamp<int64_t>(step < 0 ? size - 1 - bound : bound, 0, size);
  };
  const int64_t first = begin ? place(*begin) : 0, last = end ? place(*end) : size;
  if (step < 0) value->Flip(axis);
  const int64_t stride = std::abs(step);
  value->Cut(axis, first, std::max<int64_t>(last - first + stride - 1, 0) / stride, stride);
}

// The numbers are the masks of the begins, ends, ellipsis, new axes and single indices.
Status StridedSlice(Call& call, Value* result) {
  Numbers begin, end, steps;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 1, &begin));
  DATAOPS_RETURN_IF_ERROR(call.Integers(2, 1, &end));
  DATAOPS_RETURN_IF_ERROR(call.Integers(3, 1, &steps));
  const int count = begin.size(), rank = call[0].shape.rank;
  enum Mask { kBegin, kEnd, kEllipsis, kNewAxis, kIndex };
  const auto has = [&](Mask mask, int i) { return ((*call.numbers)[mask] >> i & 1) != 0; };
  int named = 0, ellipses = 0;
  for (int i = 0; i < count; ++i) {
    ellipses += has(kEllipsis, i);
    named += !has(kEllipsis, i) && !has(kNewAxis, i);
  }
  if (end.size() != begin.size() || steps.size() != begin.size() || ellipses > 1 || named > rank ||
      std::count(steps.begin(), steps.end(), 0) > 0)
    return call.Decline("it is malformed");
  *result = call[0];
  std::vector<int> sources;
  int axis = 0;
  for (int i = 0; i < count; ++i) {
    if (has(kEllipsis, i)) {
      for (int left = rank - named; left > 0; --left) sources.push_back(axis++);
    } else if (has(kNewAxis, i)) {
      sources.push_back(-1);
    } else if (has(kIndex, i)) {
      const int64_t size = result->shape[axis], index = begin[i] + (begin[i] < 0 ? size : 0);
      if (steps[i] < 0 || has(kBegin, i) || index < 0 || index >= size)
        return call.Decline("an index is out of range");
      result->Cut(axis++, index, 1);
    } else {
      CutAsPython(axis, has(kBegin, i) ? nullptr : &begin[i], has(kEnd, i) ? nullptr : &end[i],
                  steps[i], result);
      sources.push_back(axis++);
    }
  }
  while (axis < rank) sources.push_back(axis++);
  if (sources.size() > kMaxRank) return call.Decline("there are too many axes");
  result->Rearrange(sources);
  return {};
}

// One output of an even split. The numbers are the axis, the output's index and their count.
Status Split(Call& call, Value* result) {
  int axis = 0;
  DATAOPS_RETURN_IF_ERROR(call.Axis((*call.numbers)[0], call[0].shape.rank, &axis));
  const int64_t index = (*call.numbers)[1], count = (*call.numbers)[2], size = call[0].shape[axis];
  if (index < 0 || index >= count || size % count != 0) return call.Decline("it is uneven");
  (*result = call[0]).Cut(axis, size / count * index, size / count);
  return {};
}

// Appends `part` along `axis`.
Status Join(Call& call, int axis, Value part, Value* result) {
  constexpr size_t kMostPieces = 256;
  Numbers sizes = result->shape.ToVector();
  const int64_t offset = sizes[axis], added = std::exchange(part.shape.dims[axis], offset);
  if (part.dtype != result->dtype || !(part.shape == result->shape))
    return call.Decline("the shapes or types differ");
  sizes[axis] += added;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &result->shape));
  for (Piece& piece : part.pieces) {
    piece.start[axis] += offset;
    result->pieces.push_back(std::move(piece));
  }
  if (call.shapes_only) result->pieces.clear();
  return result->pieces.size() > kMostPieces ? call.Store(result) : Status();
}

Status Concatenate(Call& call, Value* result) {
  int axis = 0;
  DATAOPS_RETURN_IF_ERROR(call.Axis((*call.numbers)[0], call[0].shape.rank, &axis));
  *result = call[0];
  for (size_t i = 1; i < call.inputs.size(); ++i)
    DATAOPS_RETURN_IF_ERROR(Join(call, axis, call[i], result));
  return {};
}

Status Stack(Call& call, Value* result) {
  int axis = 0;
  DATAOPS_RETURN_IF_ERROR(InsertAxis(call, (*call.numbers)[0], &(*result = call[0]), &axis));
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    Value part = call[i];
    int same_axis = 0;
    DATAOPS_RETURN_IF_ERROR(InsertAxis(call, (*call.numbers)[0], &part, &same_axis));
    DATAOPS_RETURN_IF_ERROR(Join(call, axis, std::move(part), result));
  }
  return {};
}

Status Constant(const Call& call, const Value& scalar, const Numbers& sizes, Value* result) {
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &shape));
  if (scalar.shape.rank != 0) return call.Decline("the value is not a scalar");
  (*result = scalar).Rearrange(std::vector<int>(shape.rank, -1));
  for (int axis = 0; axis < shape.rank; ++axis) result->Stretch(axis, shape[axis]);
  return {};
}

// The inputs are the value and the shape.
Status FillShape(Call& call, Value* result) {
  Numbers sizes;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 1, &sizes));
  return Constant(call, call[0], sizes, result);
}

Status Pad(Call& call, Value* result) {
  Numbers widths;
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 2, &widths));
  const int rank = call[0].shape.rank;
  if (call[1].shape[0] != rank || call[1].shape[1] != 2 || rank > 6 || call[2].shape.rank != 0)
    return call.Decline("the ranks differ");
  *result = call[0];
  for (int axis = rank - 1; axis >= 0; --axis) {
    Numbers sizes = result->shape.ToVector();
    Value padded, after;
    sizes[axis] = widths[2 * axis];
    DATAOPS_RETURN_IF_ERROR(Constant(call, call[2], sizes, &padded));
    sizes[axis] = widths[2 * axis + 1];
    DATAOPS_RETURN_IF_ERROR(Constant(call, call[2], sizes, &after));
    DATAOPS_RETURN_IF_ERROR(Join(call, axis, std::move(*result), &padded));
    DATAOPS_RETURN_IF_ERROR(Join(call, axis, std::move(after), &padded));
    *result = std::move(padded);
  }
  return {};
}

Status Tile(Call& call, Value* result) {
  constexpr int64_t kMostCopies = 4096;
  Numbers copies;
  DATAOPS_RETURN_IF_ERROR(OneForEachAxis(call, 1, &copies));
  *result = call[0];
  for (int axis = 0; axis < result->shape.rank; ++axis) {
    if (copies[axis] < 0 || (copies[axis] > kMostCopies && result->shape[axis] != 1))
      return call.Decline("there are too few or too many copies");
    if (result->shape[axis] == 1) {
      Numbers sizes = result->shape.ToVector();
      sizes[axis] = copies[axis];
      Shape checked;
      DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &checked));
      result->Stretch(axis, copies[axis]);
      continue;
    }
    const Value part = *result;
    if (copies[axis] == 0) result->Cut(axis, 0, 0);
    for (int64_t i = 1; i < copies[axis]; ++i)
      DATAOPS_RETURN_IF_ERROR(Join(call, axis, part, result));
  }
  return {};
}

}  // namespace

const std::vector<Operator>& LayoutOperators() {
  constexpr int kAny = Operator::kAny;
  static const auto& operators = *new std::vector<Operator>{
      {"concat", kAny, 1, Concatenate},
      {"ensure_shape", 1, kAny, EnsureShape},
      {"expand_dims", 2, 0, ExpandDims, 1},
      {"fill", 2, 0, FillShape, 1},
      {"pad", 3, 0, Pad, 1},
      {"reshape", 2, 0, Reshape, 1},
      {"reverse", 2, 0, Reverse, 1},
      {"slice", 3, 0, Slice, 1},
      {"split", 1, 3, Split},
      {"squeeze", 1, kAny, Squeeze},
      {"stack", kAny, 1, Stack},
      {"strided_slice", 4, 5, StridedSlice, 1},
      {"tile", 2, 0, Tile, 1},
      {"transpose", 2, 0, Transpose, 1},
  };
  return operators;
}

}  // namespace dataops::fusion
