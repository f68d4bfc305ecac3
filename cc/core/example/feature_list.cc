#include "cc/core/example/feature_list.h"

#include <cstring>

#include "cc/core/example/varints.h"

namespace dataops::example {
namespace {

constexpr size_t kTaggedFloatBytes = 1 + sizeof(float);

}  // namespace

bool OpenList(std::string_view feature, Kind kind, Dialect dialect, List* list) {
  Cursor outer = Cursor::Over(feature);
  Cursor body;
  if (!outer.Accept(static_cast<uint8_t>(kind)) || !outer.Message(&body)) return false;
  list->packed = kind != Kind::kBytes && body.Accept(kDelimited1);
  if (!list->packed) {
    list->bytes = body;
    return true;
  }
  if (kind == Kind::kInt64 || IsOfSequence(dialect)) return body.Message(&list->bytes);

  // TensorFlow overlooks a partial float at the end, but not a whole one that is absent.
  uint32_t length;
  if (!body.Varint(&length)) return false;
  length -= length % sizeof(float);
  if (length > body.size()) return false;
  list->bytes = {body.at, body.at + length};
  return true;
}

size_t CountValues(const List& list, Kind kind) {
  if (kind == Kind::kFloat) {
    return list.packed ? list.bytes.size() / sizeof(float) : list.bytes.size() / kTaggedFloatBytes;
  }
  // A tag looks like a varint of one byte.
  if (kind == Kind::kInt64) return CountVarints(list.bytes) / (list.packed ? 1 : 2);
  size_t count = 0;
  Cursor bytes = list.bytes;
  for (std::string_view value; bytes.Accept(kDelimited1) && bytes.Bytes(&value);) ++count;
  return count;
}

bool ReadFloats(const List& list, float* values, size_t count) {
  if (list.bytes.size() != count * (list.packed ? sizeof(float) : kTaggedFloatBytes)) return false;
  if (list.packed) {
    if (count > 0) std::memcpy(values, list.bytes.at, list.bytes.size());
    return true;
  }
  const char* at = list.bytes.at;
  for (size_t i = 0; i < count; ++i, at += kTaggedFloatBytes) {
    if (*at != kFixed1) return false;
    std::memcpy(&values[i], at + 1, sizeof(float));
  }
  return true;
}

bool ReadInt64s(const List& list, int64_t* values, size_t count) {
  if (list.packed) return DecodeVarints(list.bytes, values, count);
  Cursor bytes = list.bytes;
  for (size_t i = 0; i < count; ++i) {
    if (!bytes.Accept(kVarint1) || !bytes.Varint(&values[i])) return false;
  }
  return bytes.empty();
}

}  // namespace dataops::example
