// The loops that cast or combine a run of numbers, for the steps of a Piece. Each is one operation,
// so no compiler can merge a product and a sum, and the results are TensorFlow's.
#ifndef CC_CORE_FUSION_LOOPS_H_
#define CC_CORE_FUSION_LOOPS_H_

#include <cstddef>
#include <string_view>

#include "cc/core/decode/array.h"

namespace dataops::fusion {

using decode::DType;

// Nothing need be aligned. Returns false if a float has no integer to stand for it.
using LoopFunction = bool (*)(const char* const* inputs, size_t count, char* out);

struct Loop {
  LoopFunction function = nullptr;  // Null if there is no such loop.
  size_t arity = 0;
  DType result = DType::kBool;
};

// Floats of 16 bits are cast only to and from float32.
Loop CastLoop(DType from, DType to);
// Such as "add" or "less". The first input of "where" is a bool, and `dtype` is that of the others.
Loop LoopNamed(std::string_view name, DType dtype);

// The absolute values of `count` complex numbers, for the kernel of ComplexAbs.
void Magnitudes(const float* pairs, size_t count, float* out);

}  // namespace dataops::fusion

#endif  // CC_CORE_FUSION_LOOPS_H_
