#include "cc/core/example/schema.h"

#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "cc/core/base/bytes.h"

namespace dataops::example {
namespace {

struct Entry {
  std::string_view key;
  std::string_view feature;
};

std::vector<std::string> KeysOf(const std::vector<Column>& columns) {
  std::vector<std::string> keys;
  for (const Column& column : columns) keys.push_back(column.key);
  return keys;
}

// Reads the usual small entry: a key and then a Feature, every length in one byte. On success,
// eight bytes can be read at the key.
inline bool MatchShortEntry(Cursor* map, Entry* entry) {
  if (map->size() < 12) return false;
  const uint32_t header = Load<uint32_t>(map->at);
  if ((header & 0x00ff80ff) != (kDelimited1 << 16 | kDelimited1)) return false;
  // A load of its own is the shortest way to the next entry, which every later step waits for.
  const size_t size = static_cast<uint8_t>(map->at[1]);
  const size_t key_size = header >> 24;
  if (size + 2 > map->size() || key_size + 4 > size) return false;
  const char* const key = map->at + 4;
  const size_t feature_size = size - key_size - 4;
  if (Load<uint16_t>(key + key_size) != (feature_size << 8 | kDelimited2)) return false;
  *entry = {{key, key_size}, {key + key_size + 2, feature_size}};
  map->at += size + 2;
  return true;
}

constexpr size_t kHalf = ExpectedEntry::kBytes / 2;

// Compares the half of the expected bytes that begins at `start`.
inline bool HalfMatches(const char* bytes, const ExpectedEntry& expected, size_t start) {
  using Words = uint64_t __attribute__((vector_size(16)));
  const auto differences = [&](size_t offset) {
    return (Load<Words>(bytes + offset) ^ Load<Words>(expected.bytes + offset)) &
           Load<Words>(expected.mask + offset);
  };
  const Words different = differences(start) | differences(start + sizeof(Words));
  return (different[0] | different[1]) == 0;
}

// Locates the entries at the start of a record's first map for as long as they are as expected.
// Returns the first that is not.
__attribute__((noinline)) const char* FollowOrder(Cursor map, const KeyOrder& order,
                                                  std::string_view* features) {
  if (map.size() < kHalf) return map.at;
  const char* const last_start = map.end - kHalf;
  for (const ExpectedEntry& expected : order) {
    if (map.at > last_start || !HalfMatches(map.at, expected, 0)) break;
    if (__builtin_expect(expected.header_size > kHalf, false)) {
      if (map.size() < 2 * kHalf || !HalfMatches(map.at, expected, kHalf)) break;
    }
    const size_t size = size_t{static_cast<uint8_t>(map.at[1])} + 2;
    const char* const feature = map.at + expected.header_size;
    const size_t feature_size = static_cast<uint8_t>(feature[-1]);
    if (expected.header_size + feature_size != size || size > map.size()) break;
    if (expected.column != KeyTable::kAbsent) features[expected.column] = {feature, feature_size};
    map.at += size;
  }
  return map.at;
}

// Locates entries for as long as they are small, with short keys that have not been seen before.
// Returns the first that is not. A function of its own with no calls, to keep it in registers.
__attribute__((noinline)) const char* LookUpShortEntries(Cursor map, const KeyTable& keys,
                                                         std::string_view* features) {
  while (true) {
    const char* const start = map.at;
    Entry entry;
    if (!MatchShortEntry(&map, &entry) || entry.key.size() > KeyTable::kShortBytes) return start;
    const uint32_t column = keys.FindShort(entry.key);
    if (column == KeyTable::kAbsent) continue;
    if (features[column].data() != nullptr) return start;
    features[column] = entry.feature;
  }
}

// Returns what was expected if the entry is malformed, else null. TensorFlow wants exactly two
// fields. In an Example it takes them in any order, and lets both be keys or both be Features.
const char* ReadEntry(Cursor* map, Dialect dialect, Entry* entry) {
  Cursor fields;
  if (!map->Accept(kDelimited1) || !map->Message(&fields)) return "an entry of the feature map";
  entry->feature = {fields.at, 0};
  for (int i = 0; i < 2; ++i) {
    uint32_t tag = i == 0 ? kDelimited1 : kDelimited2;
    if (IsOfSequence(dialect)) {
      if (!fields.Accept(tag)) return "an entry with a key and then a value";
    } else if (!fields.Varint(&tag) || (tag != kDelimited1 && tag != kDelimited2)) {
      return "an entry with a key and a value";
    }
    if (!fields.Bytes(tag == kDelimited1 ? &entry->key : &entry->feature)) {
      return "an entry that holds the whole of its key and its value";
    }
  }
  return fields.empty() ? nullptr : "an entry with nothing but a key and a value";
}

bool SkipField(Cursor* message) {
  uint32_t tag, number;
  if (!message->Varint(&tag)) return false;
  switch (tag & 7) {
    case 0:
      return message->Varint(&number);
    case 1:
      return message->Skip(8);
    case 2:
      if (!message->Varint(&number)) return false;
      // TensorFlow skips as much as there is, and nothing if the length is negative as an int.
      if (number <= std::numeric_limits<int32_t>::max()) {
        message->at += std::min<size_t>(number, message->size());
      }
      return true;
    case 5:
      return message->Skip(4);
    default:
      return false;
  }
}

}  // namespace

Schema::Schema(std::vector<Column> columns, Dialect dialect)
    : columns_(std::move(columns)), keys_(KeysOf(columns_)), dialect_(dialect) {}

bool Schema::NextField(Cursor* message, Cursor* map) const {
  Cursor other;
  const bool lists = dialect_ == Dialect::kFeatureLists;
  if (message->Accept(kDelimited1)) return message->Message(lists ? &other : map);
  if (IsOfSequence(dialect_) && message->Accept(kDelimited2)) {
    return message->Message(lists ? map : &other);
  }
  return SkipField(message);
}

KeyOrder Schema::LearnOrder(std::string_view record) const {
  constexpr size_t kMaxEntries = 4096;
  KeyOrder order;
  Cursor message = Cursor::Over(record);
  Cursor map;
  if (!NextField(&message, &map)) return order;
  order.reserve(std::min(columns_.size(), kMaxEntries));
  std::vector<bool> seen(columns_.size());
  Entry entry;
  for (const char* start = map.at; order.size() < kMaxEntries && MatchShortEntry(&map, &entry);
       start = map.at) {
    ExpectedEntry expected = {};
    expected.header_size = static_cast<uint32_t>(entry.feature.data() - start);
    expected.column = keys_.Find(entry.key);
    if (expected.header_size > ExpectedEntry::kBytes) break;
    if (expected.column != KeyTable::kAbsent) {
      if (seen[expected.column]) break;  // FollowOrder does not choose between repeated keys.
      seen[expected.column] = true;
    }
    std::memcpy(expected.bytes, start, expected.header_size);
    std::memset(expected.mask, 0xff, expected.header_size - 1);
    expected.mask[1] = '\x80';  // Any length of one byte.
    order.push_back(expected);
  }
  return order;
}

bool Schema::Locate(std::string_view record, const KeyOrder& order, std::string_view* features,
                    Defect* defect) const {
  if (record.size() > kMaxExampleBytes) {
    *defect = {"a message shorter than 2 GiB", 0, {}};
    return false;
  }
  // Examples joined end to end make one message with several maps.
  for (Cursor message = Cursor::Over(record); !message.empty();) {
    const size_t offset = record.size() - message.size();
    Cursor map;
    if (!NextField(&message, &map)) {
      *defect = {IsOfSequence(dialect_) ? "a field" : "a field of an Example", offset, {}};
      return false;
    }
    if (offset == 0) map.at = FollowOrder(map, order, features);
    if (!LocateInMap(map, record.data(), features, defect)) return false;
  }
  return true;
}

std::vector<std::string_view> Schema::KeysIn(std::string_view record) const {
  std::vector<std::string_view> keys;
  for (Cursor message = Cursor::Over(record); !message.empty();) {
    Cursor map;
    if (!NextField(&message, &map)) break;
    for (Entry entry; !map.empty() && ReadEntry(&map, dialect_, &entry) == nullptr;)
      keys.push_back(entry.key);
  }
  return keys;
}

bool Schema::LocateInMap(Cursor map, const char* record, std::string_view* features,
                         Defect* defect) const {
  while (true) {
    map.at = LookUpShortEntries(map, keys_, features);
    if (map.empty()) return true;

    const size_t offset = static_cast<size_t>(map.at - record);
    Entry entry;
    if (!MatchShortEntry(&map, &entry)) {
      if (const char* expected = ReadEntry(&map, dialect_, &entry)) {
        *defect = {expected, offset, entry.key};
        return false;
      }
    }
    const uint32_t column = keys_.Find(entry.key);
    if (column != KeyTable::kAbsent) Note(column, entry.feature, &features[column]);
  }
}

// The last entry of a key wins. TensorFlow makes two exceptions in Examples: an unknown kind is an
// error wherever it stands, and a Feature with no kind only erases a sparse or ragged one in a
// batch.
void Schema::Note(size_t column, std::string_view feature, std::string_view* earlier) const {
  const bool may_erase =
      dialect_ == Dialect::kExampleBatch && columns_[column].layout == Layout::kJoined;
  const bool stays =
      HasUnknownKind(*earlier) || (feature.empty() && !earlier->empty() && !may_erase);
  if (stays && !IsOfSequence(dialect_)) return;
  *earlier = feature;
}

}  // namespace dataops::example
