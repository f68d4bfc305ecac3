#include "cc/core/feature_list.h"

#include <cstring>

#include "cc/core/varints.h"

namespace dataops::example {
namespace {

constexpr size_t kTaggedFloatBytes = 1 + sizeof(float);

}  // namespace

bool OpenList(std::string_view feature, Kind kind, List* list) {
  Cursor outer = Cursor::Over(feature);
  Cursor body;
  if (!outer.Accept(static_cast<uint8_t>(kind)) || !outer.Message(&body)) return false;
  list->packed = kind != Kind::kBytes && body.Accept(kDelimited1);
  if (!list->packed) {
    list->bytes = body;
    return true;
  }
  if (kind == Kind::kInt64) return body.Message(&list->bytes);

  // TensorFlow overlooks a partial float at the end, but not a whole one that is absent.
  uint32_t length;
  if (!body.Varint(&length)) return false;
  length -= length % sizeof(float);
  if (length > body.size()) return false;
  list->bytes = {body.at, body.at + length};
  return true;
}

size_t CountValues(List list, Kind kind) {
  if (kind == Kind::kFloat) {
    return list.packed ? list.bytes.size() / sizeof(float) : list.bytes.size() / kTaggedFloatBytes;
  }
  // A tag looks like a varint of one byte.
  if (kind == Kind::kInt64) return CountVarints(list.bytes) / (list.packed ? 1 : 2);
  size_t count = 0;
  for (std::string_view value; list.bytes.Accept(kDelimited1) && list.bytes.Bytes(&value);) ++count;
  return count;
}

bool ReadFloats(List list, float* values, size_t count) {
  if (list.bytes.size() != count * (list.packed ? sizeof(float) : kTaggedFloatBytes)) return false;
  if (list.packed) {
    if (count > 0) std::memcpy(values, list.bytes.at, list.bytes.size());
    return true;
  }
  for (size_t i = 0; i < count; ++i, list.bytes.at += kTaggedFloatBytes) {
    if (*list.bytes.at != kFixed1) return false;
    std::memcpy(&values[i], list.bytes.at + 1, sizeof(float));
  }
  return true;
}

bool ReadInt64s(List list, int64_t* values, size_t count) {
  if (list.packed) return DecodeVarints(list.bytes, values, count);
  for (size_t i = 0; i < count; ++i) {
    if (!list.bytes.Accept(kVarint1) || !list.bytes.Varint(&values[i])) return false;
  }
  return list.bytes.empty();
}

}  // namespace dataops::example
