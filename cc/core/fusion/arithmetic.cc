// The operations that compute each number from the numbers in the same place.
#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/base/bytes.h"
#include "cc/core/fusion/call.h"

namespace dataops::fusion {
namespace {

Status CastInput(Call& call, Value* result) {
  DType dtype;
  DATAOPS_RETURN_IF_ERROR(call.ToDType((*call.numbers)[0], &dtype));
  return Cast(call, dtype, &(*result = call[0]));
}

Status BroadcastShape(const Call& call, Shape* shape) {
  std::vector<int64_t> sizes;
  for (const Value* input : call.inputs) {
    const size_t rank = input->shape.rank;
    if (rank > sizes.size()) sizes.insert(sizes.begin(), rank - sizes.size(), 1);
    for (size_t axis = 0; axis < rank; ++axis) {
      int64_t& size = sizes[sizes.size() - rank + axis];
      const int64_t own = input->shape[axis];
      if (size != 1 && own != 1 && own != size) return call.Decline("the shapes differ");
      if (own != 1) size = own;
    }
  }
  // TensorFlow broadcasts no more axes than this.
  if (sizes.size() > 5) return call.Decline("there are too many axes");
  return call.ToShape(sizes, shape);
}

// The view of `value` that has the given shape.
View Broadcast(const Value& value, const Shape& shape) {
  const View& own = value.pieces[0].views[0];
  View view{own.data, {}, own.width};
  for (int axis = 0; axis < value.shape.rank; ++axis) {
    if (value.shape[axis] != 1)
      view.strides[shape.rank - value.shape.rank + axis] = own.strides[axis];
  }
  return view;
}

// The step is added to the pieces of one input. The others are read from memory.
Status Combine(Call& call, Value* result) {
  const size_t arity = call.inputs.size();
  const DType dtype = call[arity - 1].dtype;
  const Loop loop = LoopNamed(call.name, dtype);
  for (size_t i = 0; i < arity; ++i) {
    if (loop.arity != arity || call[i].dtype != (arity == 3 && i == 0 ? DType::kBool : dtype))
      return call.Decline("it does not take these types");
  }
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(BroadcastShape(call, &shape));
  *result = Value::Over(loop.result, shape, nullptr);
  if (call.shapes_only || shape.elements() == 0) return {};

  size_t place = 0;
  const auto is_pending = [&](size_t i) { return call[i].shape == shape && !call[i].is_view(); };
  for (size_t i = 0; i < arity; ++i) {
    if (is_pending(i)) place = i;
  }
  for (size_t i = 0; i < arity; ++i) {
    if (!call[i].is_view() && !(i == place && is_pending(i)))
      DATAOPS_RETURN_IF_ERROR(call.Store(&call[i]));
  }
  if (call[place].is_view()) {
    result->pieces.push_back({{}, shape.dims, {Broadcast(call[place], shape)}, {}});
  } else {
    result->pieces = call[place].pieces;
  }
  for (Piece& piece : result->pieces) {
    piece.steps.push_back({loop, place});
    for (size_t i = 0; i < arity; ++i) {
      if (i == place) continue;
      View& view = piece.views.emplace_back(Broadcast(call[i], shape));
      for (int axis = 0; axis < shape.rank; ++axis)
        view.data += piece.start[axis] * view.strides[axis];
    }
  }
  return {};
}

template <size_t kWidth>
void SetHot(const char* indices, int64_t count, int64_t depth, const char* on, char* out) {
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = Load<int64_t>(indices + i * sizeof(int64_t));
    if (index >= 0 && index < depth) std::memcpy(out + (i * depth + index) * kWidth, on, kWidth);
  }
}

// Along a new last axis. The inputs are the indices, the depth, and the values for on and off.
Status OneHot(Call& call, Value* result) {
  std::vector<int64_t> depth, sizes = call[0].shape.ToVector();
  DATAOPS_RETURN_IF_ERROR(call.Integers(1, 0, &depth));
  sizes.push_back(depth[0]);
  Shape shape;
  DATAOPS_RETURN_IF_ERROR(call.ToShape(sizes, &shape));
  if (call[2].shape.rank != 0 || call[3].shape.rank != 0 || call[2].dtype != call[3].dtype)
    return call.Decline("the values are not scalars of one type");
  char* const out = call.Allocate(call[2].dtype, shape, result);
  if (out == nullptr) return {};
  Value indices = call[0], on = call[2], off = call[3];
  DATAOPS_RETURN_IF_ERROR(Cast(call, DType::kInt64, &indices));
  for (Value* value : {&indices, &on, &off}) DATAOPS_RETURN_IF_ERROR(call.Store(value));
  const auto data = [](const Value& value) { return value.pieces[0].views[0].data; };
  DATAOPS_RETURN_IF_ERROR(call.writer.Write(Value::Over(off.dtype, shape, data(off), {}), out));
  const int64_t width = on.width();
  const auto set = width == 1   ? SetHot<1>
                   : width == 2 ? SetHot<2>
                   : width == 4 ? SetHot<4>
                                : SetHot<8>;
  set(data(indices), indices.shape.elements(), depth[0], data(on), out);
  return {};
}

}  // namespace

Status Cast(const Call& call, DType dtype, Value* value) {
  if (value->dtype == dtype) return {};
  const Loop loop = CastLoop(value->dtype, dtype);
  if (loop.function == nullptr) return call.Decline("it does not take these types");
  for (Piece& piece : value->pieces) piece.steps.push_back({loop, 0});
  value->dtype = dtype;
  return {};
}

const std::vector<Operator>& ArithmeticOperators() {
  static const auto& operators = *new std::vector<Operator>{
      {"cast", 1, 1, CastInput},     {"one_hot", 4, 0, OneHot, 1}, {"abs", 1, 0, Combine},
      {"is_nan", 1, 0, Combine},     {"negative", 1, 0, Combine},  {"square", 1, 0, Combine},
      {"add", 2, 0, Combine},        {"subtract", 2, 0, Combine},  {"multiply", 2, 0, Combine},
      {"divide", 2, 0, Combine},     {"maximum", 2, 0, Combine},   {"minimum", 2, 0, Combine},
      {"equal", 2, 0, Combine},      {"less", 2, 0, Combine},      {"not_equal", 2, 0, Combine},
      {"less_equal", 2, 0, Combine}, {"where", 3, 0, Combine},
  };
  return operators;
}

}  // namespace dataops::fusion
