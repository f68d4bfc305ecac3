// Serializes Examples for tests, with the features in a chosen order.
#ifndef CC_TESTS_EXAMPLE_EXAMPLE_WRITER_H_
#define CC_TESTS_EXAMPLE_EXAMPLE_WRITER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/example/wire.h"

namespace dataops::example {

inline std::string Varints(const std::vector<int64_t>& values) {
  std::string bytes;
  for (uint64_t value : values) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  return bytes;
}

inline std::string Field(uint8_t tag, const std::string& payload) {
  return Varints({tag, static_cast<int64_t>(payload.size())}) + payload;
}

inline std::string Int64s(const std::vector<int64_t>& values) {
  return Field(kDelimited3, Field(kDelimited1, Varints(values)));
}

inline std::string Floats(const std::vector<float>& values) {
  std::string bytes;
  for (const float value : values) Append(&bytes, value);
  return Field(kDelimited2, Field(kDelimited1, bytes));
}

inline std::string Strings(const std::vector<std::string>& values) {
  std::string bytes;
  for (const std::string& value : values) bytes += Field(kDelimited1, value);
  return Field(kDelimited1, bytes);
}

using Entries = std::vector<std::pair<std::string, std::string>>;

inline std::string Example(const Entries& entries) {
  std::string map;
  for (const auto& [key, feature] : entries) {
    map += Field(kDelimited1, Field(kDelimited1, key) + Field(kDelimited2, feature));
  }
  return Field(kDelimited1, map);
}

}  // namespace dataops::example

#endif  // CC_TESTS_EXAMPLE_EXAMPLE_WRITER_H_
