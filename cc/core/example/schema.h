// The features asked of an Example, and where a serialized Example keeps them.
#ifndef CC_CORE_EXAMPLE_SCHEMA_H_
#define CC_CORE_EXAMPLE_SCHEMA_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/example/feature_list.h"
#include "cc/core/example/key_table.h"

namespace dataops::example {

// The limit of protocol buffers.
inline constexpr size_t kMaxExampleBytes = (size_t{1} << 31) - 1;

// In a feature list, kFixed and kJoined speak of each step.
enum class Layout {
  kFixed,   // Every row has `width` values.
  kPadded,  // Every row has a multiple of `width` values, and is padded to the longest.
  kJoined,  // Rows of any length, end to end: the values of a sparse or ragged tensor.
};

struct Column {
  std::string key;
  Kind kind = Kind::kBytes;
  Layout layout = Layout::kFixed;
  size_t width = 1;  // Never zero.
};

// Why Schema::Locate refused a record.
struct Defect {
  const char* expected = "";
  size_t offset = 0;
  std::string_view key;  // Of the entry at fault, if it was reached; else data() is null.
};

// How an entry of the feature map is expected to begin, apart from its lengths.
struct ExpectedEntry {
  static constexpr size_t kBytes = 64;

  alignas(16) char bytes[kBytes];
  alignas(16) char mask[kBytes];
  uint32_t header_size;  // Up to the Feature.
  uint32_t column;       // Or KeyTable::kAbsent.
};

// The keys that records are expected to begin with. It affects speed only, and may be empty.
using KeyOrder = std::vector<ExpectedEntry>;

// For the next record. Locating is a chain of dependent loads, which would meet
// each cache miss in turn.
inline void Prefetch(std::string_view record, size_t most_bytes) {
  const size_t size = std::min(record.size(), most_bytes);
  for (size_t i = 0; i < size; i += 64) __builtin_prefetch(record.data() + i);
}

// Immutable, so any number of threads may use it.
class Schema {
 public:
  // The keys must differ.
  Schema(std::vector<Column> columns, Dialect dialect);

  Dialect dialect() const { return dialect_; }
  const std::vector<Column>& columns() const { return columns_; }

  // Most writers keep to one order, and confirming a key is cheaper than looking it up.
  KeyOrder LearnOrder(std::string_view record) const;

  // Points features[c], which must be a null view, at the serialized Feature that counts for
  // column c. It stays null if there is none. Checks the framing of the whole record, but does not
  // look into lists.
  bool Locate(std::string_view record, const KeyOrder& order, std::string_view* features,
              Defect* defect) const;

  // Whether a default may stand in for what Locate found.
  bool IsMissing(std::string_view feature) const {
    return IsOfSequence(dialect_) ? feature.data() == nullptr : feature.empty();
  }

  // The keys of a record that Locate accepts, in its order.
  std::vector<std::string_view> KeysIn(std::string_view record) const;

 private:
  // Passes one field of a record, and sets `map` if it holds the map of this dialect.
  bool NextField(Cursor* message, Cursor* map) const;
  bool LocateInMap(Cursor map, const char* record, std::string_view* features,
                   Defect* defect) const;
  void Note(size_t column, std::string_view feature, std::string_view* earlier) const;

  std::vector<Column> columns_;
  KeyTable keys_;
  Dialect dialect_;
};

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_SCHEMA_H_
