// The operations for `tf.cond` and its conditions, which take text as well as numbers.
//
// The lines of both branches are in the formula. What enters a branch passes `only_if`, and is
// absent if the record takes the other. So is all that follows from it, up to `either`.
#include <cstring>

#include "cc/core/fusion/call.h"

namespace dataops::fusion {
namespace {

// Whether an operation of this file has nothing to do.
bool PassesOnAbsence(const Call& call, Value* result) {
  return result->is_absent = call[0].is_absent || call.inputs.back()->is_absent;
}

// The first input, if the second is a bool that equals the number.
Status OnlyIf(Call& call, Value* result) {
  if (PassesOnAbsence(call, result)) return {};
  if (call[1].dtype != DType::kBool || call[1].shape.rank != 0)
    return call.Decline("the condition is not one bool");
  char holds = 0;
  DATAOPS_RETURN_IF_ERROR(call.writer.Write(call[1], &holds));
  *result = call[0];
  result->is_absent = (holds != 0) != ((*call.numbers)[0] != 0);
  return {};
}

Status Either(Call& call, Value* result) {
  *result = call[call[0].is_absent];
  return {};
}

// This and the next give int64.
Status ShapeOf(Call& call, Value* result) {
  if (PassesOnAbsence(call, result)) return {};
  const Shape& shape = call[0].shape;
  if (char* const out = call.Allocate(DType::kInt64, {1, {shape.rank}}, result))
    std::memcpy(out, shape.dims.data(), shape.rank * sizeof(int64_t));
  return {};
}

Status SizeOf(Call& call, Value* result) {
  if (PassesOnAbsence(call, result)) return {};
  const int64_t size = call[0].shape.elements();
  if (char* const out = call.Allocate(DType::kInt64, {}, result))
    std::memcpy(out, &size, sizeof size);
  return {};
}

}  // namespace

const std::vector<Operator>& BranchOperators() {
  static const auto& operators = *new std::vector<Operator>{
      {"either", 2, 0, Either},
      {"only_if", 2, 1, OnlyIf, 1},
      {"shape", 1, 0, ShapeOf, Operator::kNone, true},
      {"size", 1, 0, SizeOf, Operator::kNone, true},
  };
  return operators;
}

}  // namespace dataops::fusion
