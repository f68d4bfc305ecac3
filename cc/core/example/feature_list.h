// Reads the list of values in one serialized tf.train.Feature.
#ifndef CC_CORE_EXAMPLE_FEATURE_LIST_H_
#define CC_CORE_EXAMPLE_FEATURE_LIST_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "cc/core/base/bytes.h"
#include "cc/core/example/wire.h"

namespace dataops::example {

// Each kind is the first byte of a Feature that holds it. An empty Feature has no kind.
enum class Kind : uint8_t { kBytes = kDelimited1, kFloat = kDelimited2, kInt64 = kDelimited3 };

// Which of TensorFlow's parsers to agree with. They differ on unusual records.
enum class Dialect {
  kExampleBatch,
  kSingleExample,
  kContext,       // The first map of a SequenceExample.
  kFeatureLists,  // Its second map, whose values are FeatureLists.
};

inline bool IsOfSequence(Dialect dialect) { return dialect >= Dialect::kContext; }

inline bool HasUnknownKind(std::string_view feature) {
  return !feature.empty() && feature[0] != kDelimited1 && feature[0] != kDelimited2 &&
         feature[0] != kDelimited3;
}

// Encoded values: bare numbers if `packed`, else each behind a tag of its own.
struct List {
  Cursor bytes;
  bool packed = false;
};

// Returns false if `feature` is of another kind or its framing is broken. As in TensorFlow, what
// follows the list, or its first packed run, is ignored.
bool OpenList(std::string_view feature, Kind kind, Dialect dialect, List* list);

// The number of values, provided that reading them succeeds. Never more than the list has bytes.
size_t CountValues(const List& list, Kind kind);

// Each returns whether the list is well formed and holds exactly `count` values.
bool ReadFloats(const List& list, float* values, size_t count);
bool ReadInt64s(const List& list, int64_t* values, size_t count);

template <typename Store>  // void(size_t index, std::string_view value)
bool ReadStrings(Cursor bytes, size_t count, Store&& store) {
  for (size_t i = 0; i < count; ++i) {
    std::string_view value;
    if (!bytes.Accept(kDelimited1) || !bytes.Bytes(&value)) return false;
    store(i, value);
  }
  return bytes.empty();
}

// Recognises the usual small Feature by one comparison: the kind, a length, a tag and a length,
// and then one string or one packed run, which is returned as `payload`.
inline bool MatchShortList(std::string_view feature, Kind kind, std::string_view* payload) {
  const size_t size = feature.size() - 4;
  if (size > 125) return false;
  const uint32_t header = static_cast<uint32_t>(kind) + (2 << 8) + (kDelimited1 << 16) +
                          static_cast<uint32_t>(size) * 0x01000100;
  *payload = {feature.data() + 4, size};
  return Load<uint32_t>(feature.data()) == header;
}

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_FEATURE_LIST_H_
