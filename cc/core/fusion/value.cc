#include "cc/core/fusion/value.h"

#include <algorithm>
#include <utility>

namespace dataops::fusion {

bool Shape::Assign(const std::vector<int64_t>& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) {
    if (size < 0 || __builtin_mul_overflow(product, std::max<int64_t>(size, 1), &product))
      return false;
  }
  if (sizes.size() > kMaxRank || product > kMaxElements) return false;
  rank = sizes.size();
  std::copy(sizes.begin(), sizes.end(), dims.begin());
  return true;
}

int64_t Shape::elements() const {
  int64_t product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= dims[axis];
  return product;
}

bool Shape::operator==(const Shape& other) const {
  return rank == other.rank && std::equal(dims.begin(), dims.begin() + rank, other.dims.begin());
}

Dims Shape::Strides(int64_t width) const {
  Dims strides = {};
  for (int axis = rank - 1; axis >= 0; width *= dims[axis--]) strides[axis] = width;
  return strides;
}

Value Value::Over(DType dtype, const Shape& shape, const char* data, const Dims& strides) {
  Value value;
  value.dtype = dtype;
  value.shape = shape;
  if (data != nullptr && shape.elements() > 0)
    value.pieces.push_back({{}, shape.dims, {{data, strides, value.width()}}, {}});
  return value;
}

Value Value::Over(DType dtype, const Shape& shape, const char* data) {
  return Over(dtype, shape, data, shape.Strides(decode::InfoOf(dtype).size));
}

Value Value::Text(const Shape& shape, std::vector<std::string_view> strings) {
  Value value;
  value.shape = shape;
  value.is_text = true;
  value.strings = std::move(strings);
  return value;
}

void Value::Cut(int axis, int64_t first, int64_t count, int64_t step) {
  if (count <= 1) step = 1;
  const auto kept_before = [&](int64_t place) {
    return std::clamp<int64_t>((place - first + step - 1) / step, 0, count);
  };
  for (Piece& piece : pieces) {
    const int64_t start = piece.start[axis], begin = kept_before(start);
    piece.size[axis] = kept_before(start + piece.size[axis]) - begin;
    piece.start[axis] = begin;
    if (piece.size[axis] == 0) continue;
    for (View& view : piece.views) {
      view.data += (first + begin * step - start) * view.strides[axis];
      view.strides[axis] *= piece.size[axis] > 1 ? step : 1;
    }
  }
  const auto is_empty = [&](const Piece& piece) { return piece.size[axis] == 0; };
  pieces.erase(std::remove_if(pieces.begin(), pieces.end(), is_empty), pieces.end());
  shape.dims[axis] = count;
}

void Value::Flip(int axis) {
  for (Piece& piece : pieces) {
    piece.start[axis] = shape[axis] - piece.start[axis] - piece.size[axis];
    for (View& view : piece.views) {
      view.data += (piece.size[axis] - 1) * view.strides[axis];
      view.strides[axis] = -view.strides[axis];
    }
  }
}

void Value::Rearrange(const std::vector<int>& sources) {
  const auto rearrange = [&](Dims& dims, int64_t of_new_axis) {
    const Dims old = dims;
    for (size_t i = 0; i < sources.size(); ++i)
      dims[i] = sources[i] < 0 ? of_new_axis : old[sources[i]];
  };
  rearrange(shape.dims, 1);
  shape.rank = sources.size();
  for (Piece& piece : pieces) {
    rearrange(piece.start, 0);
    rearrange(piece.size, 1);
    for (View& view : piece.views) rearrange(view.strides, 0);
  }
}

void Value::Stretch(int axis, int64_t size) {
  shape.dims[axis] = size;
  if (size == 0) pieces.clear();
  for (Piece& piece : pieces) {
    piece.size[axis] = size;
    for (View& view : piece.views) view.strides[axis] = 0;
  }
}

}  // namespace dataops::fusion
