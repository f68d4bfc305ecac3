// What the operations of a Formula have to work with, and the tables that list them.
//
// An operation does what TensorFlow's op of that name does, or declines. It must decline whatever
// that op refuses, and may decline anything else.
#ifndef CC_CORE_FUSION_CALL_H_
#define CC_CORE_FUSION_CALL_H_

#include <string_view>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/fusion/writer.h"

namespace dataops::fusion {

// One operation on one record. The methods throw std::bad_alloc.
struct Call {
  Value& operator[](size_t input) const { return *inputs[input]; }
  Status Decline(std::string_view reason) const;

  // Reads an input of int32 or int64 that has the given rank. Huge numbers become less so.
  Status Integers(size_t input, int rank, std::vector<int64_t>* integers);
  Status OneString(size_t input, std::string_view* bytes) const;
  // Counts a negative axis from the end.
  Status Axis(int64_t given, int rank, int* axis) const;
  Status ToShape(const std::vector<int64_t>& sizes, Shape* shape) const;
  Status ToDType(int64_t tensorflow_number, DType* dtype) const;

  // Makes `result` a view of memory that lasts while the record is worked on, and returns that.
  // Returns null if there is nothing to write: for no numbers, or if only shapes are computed.
  char* Allocate(DType dtype, const Shape& shape, Value* result);
  // Computes the numbers, and makes `value` a view of them.
  Status Store(Value* value);

  std::string_view name;
  std::vector<Value*> inputs;
  const std::vector<int64_t>* numbers = nullptr;  // The op's attributes.
  bool shapes_only = false;                       // Nobody will read the result's numbers.
  Writer writer;
  std::vector<BlockRef> blocks;
};

struct Operator {
  static constexpr int kAny = -1;
  static constexpr size_t kNone = ~size_t{0};

  std::string_view name;
  int inputs, numbers;
  Status (*apply)(Call& call, Value* result);
  // From this input on they are arguments, such as sizes, on which the result's shape depends.
  size_t first_argument = kNone;
  bool reads_only_shapes = false;
};

const std::vector<Operator>& DecodingOperators();  // Their inputs are text.
const std::vector<Operator>& FeatureOperators();   // So are theirs.
const std::vector<Operator>& BranchOperators();    // Theirs are text or numbers.
const std::vector<Operator>& LayoutOperators();
const std::vector<Operator>& ArithmeticOperators();
const std::vector<Operator>& ResizeOperators();

Status Cast(const Call& call, DType dtype, Value* value);

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_CALL_H_
