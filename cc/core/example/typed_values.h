// Reads a list into an array of float, int64_t or Sink::String. Decoder describes Sink.
#ifndef CC_CORE_EXAMPLE_TYPED_VALUES_H_
#define CC_CORE_EXAMPLE_TYPED_VALUES_H_

#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>

#include "cc/core/example/feature_list.h"

namespace dataops::example {

template <typename T>
inline constexpr Kind kKindOf = std::is_same_v<T, float>     ? Kind::kFloat
                                : std::is_same_v<T, int64_t> ? Kind::kInt64
                                                             : Kind::kBytes;

// Calls `work` with `values` as a pointer to the type that holds `kind`.
template <typename Sink, typename Work>
bool WithType(Kind kind, void* values, Work&& work) {
  switch (kind) {
    case Kind::kFloat:
      return work(static_cast<float*>(values));
    case Kind::kInt64:
      return work(static_cast<int64_t*>(values));
    case Kind::kBytes:
      return work(static_cast<typename Sink::String*>(values));
  }
  return false;
}

// `payload` is one string or one packed run. Returns whether it holds exactly one value.
template <typename Sink, typename T>
inline bool ReadScalar(const Sink& sink, size_t row, std::string_view payload, T* value) {
  if constexpr (kKindOf<T> == Kind::kFloat) {
    if (payload.size() != sizeof(float)) return false;
    std::memcpy(value, payload.data(), sizeof(float));
    return true;
  } else if constexpr (kKindOf<T> == Kind::kInt64) {
    Cursor bytes = Cursor::Over(payload);
    return bytes.Varint(value) && bytes.empty();
  } else {
    sink.Assign(row, payload, value);
    return true;
  }
}

// Returns whether the list is well formed and holds exactly `count` values.
template <typename Sink, typename T>
inline bool ReadList(const Sink& sink, size_t row, const List& list, T* values, size_t count) {
  if constexpr (kKindOf<T> == Kind::kFloat) {
    return ReadFloats(list, values, count);
  } else if constexpr (kKindOf<T> == Kind::kInt64) {
    return ReadInt64s(list, values, count);
  } else {
    return ReadStrings(list.bytes, count, [&](size_t i, std::string_view value) {
      sink.Assign(row, value, &values[i]);
    });
  }
}

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_TYPED_VALUES_H_
