#include "cc/core/example_schema.h"

#include <cstdint>
#include <limits>
#include <utility>

#include "cc/core/bytes.h"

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

// Returns what was expected if the entry is malformed, else null. TensorFlow wants exactly two
// fields, but lets both be keys or both be Features.
const char* ReadEntry(Cursor* map, Entry* entry) {
  Cursor fields;
  if (!map->Accept(kDelimited1) || !map->Message(&fields)) return "an entry of the feature map";
  entry->feature = {fields.at, 0};
  for (int i = 0; i < 2; ++i) {
    uint32_t tag;
    if (!fields.Varint(&tag) || (tag != kDelimited1 && tag != kDelimited2)) {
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

Schema::Schema(std::vector<Column> columns, bool batched)
    : columns_(std::move(columns)), keys_(KeysOf(columns_)), batched_(batched) {}

bool Schema::Locate(std::string_view record, std::string_view* features, Defect* defect) const {
  if (record.size() > kMaxExampleBytes) {
    *defect = {"a message shorter than 2 GiB", 0, {}};
    return false;
  }
  // Examples joined end to end make one message with several maps.
  for (Cursor message = Cursor::Over(record); !message.empty();) {
    const size_t offset = record.size() - message.size();
    Cursor map;
    if (message.Accept(kDelimited1) ? !message.Message(&map) : !SkipField(&message)) {
      *defect = {"a field of an Example", offset, {}};
      return false;
    }
    if (!LocateInMap(map, record.data(), features, defect)) return false;
  }
  return true;
}

bool Schema::LocateInMap(Cursor map, const char* record, std::string_view* features,
                         Defect* defect) const {
  const auto note = [&](uint32_t column, std::string_view feature) {
    if (column == KeyTable::kAbsent) return;
    if (__builtin_expect(features[column].data() == nullptr, true)) {
      features[column] = feature;
    } else {
      Replace(column, feature, &features[column]);
    }
  };
  while (true) {
    for (Entry entry; MatchShortEntry(&map, &entry);) {
      note(keys_.FindPadded(entry.key), entry.feature);
    }
    if (map.empty()) return true;

    Entry entry;
    Cursor rest = map;  // A copy, so that `map` can stay in registers.
    if (const char* expected = ReadEntry(&rest, &entry)) {
      *defect = {expected, static_cast<size_t>(map.at - record), entry.key};
      return false;
    }
    map.at = rest.at;
    note(keys_.Find(entry.key), entry.feature);
  }
}

// The last entry of a key wins, with TensorFlow's two exceptions: an unknown kind is an error
// wherever it stands, and a Feature with no kind only erases a sparse or ragged one in a batch.
void Schema::Replace(size_t column, std::string_view feature, std::string_view* earlier) const {
  if (HasUnknownKind(*earlier)) return;
  if (feature.empty() && !(batched_ && columns_[column].layout == Layout::kJoined)) return;
  *earlier = feature;
}

}  // namespace dataops::example
