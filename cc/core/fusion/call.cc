#include "cc/core/fusion/call.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/bytes.h"

namespace dataops::fusion {

Status Call::Decline(std::string_view reason) const {
  return Error(Code::kUnimplemented, name, ": ", reason);
}

Status Call::Integers(size_t input, int rank, std::vector<int64_t>* integers) {
  constexpr int64_t kMost = 4 * kMaxRank;
  const Value& value = *inputs[input];
  const int64_t count = value.shape.elements();
  if ((value.dtype != DType::kInt32 && value.dtype != DType::kInt64) || value.is_text ||
      value.shape.rank != rank || count > kMost)
    return Decline("an argument is not a few integers of the right rank");
  char bytes[kMost * sizeof(int64_t)];
  DATAOPS_RETURN_IF_ERROR(writer.Write(value, bytes));
  integers->clear();
  for (int64_t i = 0; i < count; ++i) {
    const char* const at = bytes + i * value.width();
    const int64_t number = value.dtype == DType::kInt32 ? Load<int32_t>(at) : Load<int64_t>(at);
    integers->push_back(std::clamp(number, -2 * kMaxElements, 2 * kMaxElements));
  }
  return {};
}

Status Call::OneString(size_t input, std::string_view* bytes) const {
  if (inputs[input]->shape.rank != 0) return Decline("it takes one string");
  *bytes = inputs[input]->strings[0];
  return {};
}

Status Call::Axis(int64_t given, int rank, int* axis) const {
  if (given < -rank || given >= rank) return Decline("there is no such axis");
  *axis = given < 0 ? given + rank : given;
  return {};
}

Status Call::ToShape(const std::vector<int64_t>& sizes, Shape* shape) const {
  return shape->Assign(sizes) ? Status() : Decline("a shape is negative or too large");
}

Status Call::ToDType(int64_t tensorflow_number, DType* dtype) const {
  const std::optional<DType> found = decode::DTypeNumbered(tensorflow_number);
  if (!found) return Decline("a type is not that of real numbers");
  *dtype = *found;
  return {};
}

char* Call::Allocate(DType dtype, const Shape& shape, Value* result) {
  char* data = nullptr;
  if (!shapes_only && shape.elements() > 0) {
    const size_t bytes = shape.elements() * decode::InfoOf(dtype).size;
    data = blocks.emplace_back(std::make_shared<Block>(bytes))->data();
  }
  *result = Value::Over(dtype, shape, data);
  return data;
}

Status Call::Store(Value* value) {
  Value stored;
  if (char* const data = Allocate(value->dtype, value->shape, &stored))
    DATAOPS_RETURN_IF_ERROR(writer.Write(*value, data));
  // Other lines may need the numbers.
  if (!shapes_only) *value = std::move(stored);
  return {};
}

}  // namespace dataops::fusion
