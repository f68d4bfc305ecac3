#include "cc/core/decode/array.h"

#include <iterator>
#include <new>
#include <utility>

namespace dataops::decode {
namespace {

// In the order of DType.
constexpr DTypeInfo kDTypes[] = {
    {"bool", 1, "b1", 10},    {"int8", 1, "i1", 6},      {"int16", 2, "i2", 5},
    {"int32", 4, "i4", 3},    {"int64", 8, "i8", 9},     {"uint8", 1, "u1", 4},
    {"uint16", 2, "u2", 17},  {"uint32", 4, "u4", 22},   {"uint64", 8, "u8", 23},
    {"float16", 2, "f2", 19}, {"bfloat16", 2, "V2", 14}, {"float32", 4, "f4", 1},
    {"float64", 8, "f8", 2}};

}  // namespace

const DTypeInfo& InfoOf(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (size_t i = 0; i < std::size(kDTypes); ++i) {
    if (name == kDTypes[i].name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::optional<DType> DTypeNumbered(int64_t tensorflow_number) {
  for (size_t i = 0; i < std::size(kDTypes); ++i) {
    if (tensorflow_number == kDTypes[i].tensorflow_number) return static_cast<DType>(i);
  }
  return std::nullopt;
}

std::string ShapeText(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape)
    text += (text.empty() ? "" : ", ") + (size < 0 ? "?" : std::to_string(size));
  return "[" + text + "]";
}

Array Array::Allocate(DType dtype, std::vector<int64_t> shape, BlockRecycler* recycler) {
  constexpr size_t kLargestArray = size_t{1} << 46;
  size_t bytes = InfoOf(dtype).size;
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kLargestArray)
      throw std::bad_alloc();
  }
  return {dtype, std::move(shape),
          recycler ? recycler->Allocate(bytes) : std::make_shared<Block>(bytes)};
}

size_t Array::row_bytes() const {
  size_t bytes = InfoOf(dtype).size;
  for (size_t d = 1; d < shape.size(); ++d) bytes *= shape[d];
  return bytes;
}

}  // namespace dataops::decode
