// An array of numbers in a block. Decoded features are written into these, and the kernels and the
// bindings wrap them as tensors and NumPy arrays without a copy.
#ifndef CC_CORE_DECODE_ARRAY_H_
#define CC_CORE_DECODE_ARRAY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/block_recycler.h"

namespace dataops::decode {

enum class DType {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64
};

struct DTypeInfo {
  const char* name;  // NumPy's and TensorFlow's.
  size_t size;
  const char* npy_code;  // In a .npy file, behind the byte order.
  int tensorflow_number;
};

const DTypeInfo& InfoOf(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);
std::optional<DType> DTypeNumbered(int64_t tensorflow_number);

// Such as "[?, 3]", where a size is -1.
std::string ShapeText(const std::vector<int64_t>& shape);

struct Array {
  // Its bytes are not set. Throws std::bad_alloc.
  static Array Allocate(DType dtype, std::vector<int64_t> shape, BlockRecycler* recycler = nullptr);

  size_t row_bytes() const;
  char* row(size_t index) const { return block->data() + index * row_bytes(); }

  DType dtype = DType::kUint8;
  std::vector<int64_t> shape;
  BlockRef block;  // Aligned to 64 bytes, as TensorFlow and JAX want.
};

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_ARRAY_H_
