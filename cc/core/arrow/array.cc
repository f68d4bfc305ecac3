#include "cc/core/arrow/array.h"

#include <cstring>
#include <utility>

#include "cc/core/base/bytes.h"

namespace dataops::arrow {
namespace {

BlockRef NewBits(size_t count, bool value) {
  auto bits = std::make_shared<Block>(count / 8 + 1);
  std::memset(bits->data(), value ? 0xff : 0, count / 8 + 1);
  return bits;
}

void FlipBit(const Block& bits, size_t index) { bits.data()[index / 8] ^= 1 << index % 8; }

BlockRef PackedBools(const char* bools, size_t count) {
  BlockRef bits = NewBits(count, false);
  for (size_t i = 0; i < count; ++i) {
    if (bools[i] != 0) FlipBit(*bits, i);
  }
  return bits;
}

BlockRef WidenedBfloats(const char* halves, size_t count) {
  auto floats = std::make_shared<Block>(count * sizeof(uint32_t));
  auto* const out = reinterpret_cast<uint32_t*>(floats->data());
  for (size_t i = 0; i < count; ++i) out[i] = uint32_t{Load<uint16_t>(halves + 2 * i)} << 16;
  return floats;
}

}  // namespace

uint64_t Array::bytes() const {
  uint64_t bytes = 0;
  for (const BlockRef& buffer : buffers) bytes += buffer ? buffer->capacity() : 0;
  for (const Array& child : children) bytes += child.bytes();
  return bytes;
}

Field NestedField(std::string name, const std::string& format, const std::vector<int64_t>& shape) {
  Field field{"item", format};
  for (auto size = shape.rbegin(); size != shape.rend(); ++size) {
    Field list{"item", *size < 0 ? "+L" : "+w:" + std::to_string(*size)};
    list.children.push_back(std::move(field));
    field = std::move(list);
  }
  field.name = std::move(name);
  return field;
}

Array FixedLists(Array values, int64_t length) {
  Array lists{length, 0, {nullptr}};
  lists.children.push_back(std::move(values));
  return lists;
}

Array Lists(Array values, int64_t length, BlockRef offsets) {
  Array lists{length, 0, {nullptr, std::move(offsets)}};
  lists.children.push_back(std::move(values));
  return lists;
}

void SetNulls(const std::vector<size_t>& entries, Array* array) {
  if (entries.empty() || array->buffers.empty()) return;  // The null type has no bits.
  array->nulls = entries.size();
  array->buffers[0] = NewBits(array->length, true);
  for (const size_t entry : entries) FlipBit(*array->buffers[0], entry);
}

const char* FormatOf(decode::DType dtype) {
  // In the order of DType.
  constexpr const char* kFormats[] = {"b", "c", "s", "i", "l", "C", "S",
                                      "I", "L", "e", "f", "f", "g"};
  return kFormats[static_cast<size_t>(dtype)];
}

Array Flattened(const decode::Array& array) {
  int64_t count = 1;
  for (const int64_t size : array.shape) count *= size;
  BlockRef values = array.block;
  if (array.dtype == decode::DType::kBool) values = PackedBools(values->data(), count);
  if (array.dtype == decode::DType::kBfloat16) values = WidenedBfloats(values->data(), count);
  return {count, 0, {nullptr, std::move(values)}};
}

}  // namespace dataops::arrow
