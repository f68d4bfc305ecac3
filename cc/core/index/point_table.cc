#include "cc/core/index/point_table.h"

#include <algorithm>

#include "cc/core/base/bytes.h"
#include "cc/core/base/crc32c.h"

namespace dataops {

namespace {

constexpr size_t kEntryBytes = RestartPoint::kStoredBytes;
constexpr size_t kTailBytes = 12;      // The number of entries, and the CRC.
constexpr uint32_t kStartsMember = 8;  // An entry has this, or else the bits to skip.
constexpr uint32_t kLongestStoredWindow = 2 * RestartPoint::kWindowBytes;

}  // namespace

void PointTable::Write(const std::vector<RestartPoint>& points,
                       const std::vector<uint64_t>& first_slots, uint32_t seed,
                       std::string* bytes) {
  std::string entries;
  for (size_t i = 0; i < points.size(); ++i) {
    const RestartPoint& point = points[i];
    // Of two points before one slot, the later is the better.
    if (i + 1 < points.size() && first_slots[i + 1] == first_slots[i]) continue;
    *bytes += point.window;
    Append(&entries, point.stream_offset);
    Append(&entries, point.file_offset);
    Append(&entries, first_slots[i]);
    Append<uint32_t>(&entries, point.starts_member ? kStartsMember : point.skipped_bits);
    Append(&entries, point.checksum);
    Append(&entries, point.member_bytes);
    Append<uint32_t>(&entries, point.window.size());
    Append(&entries, Crc32c(point.window.data(), point.window.size()));
  }
  Append<uint64_t>(&entries, entries.size() / kEntryBytes);
  *bytes += entries;
  Append(bytes, ExtendCrc32c(seed, entries.data(), entries.size()));
}

Status PointTable::Load(const File& index, uint64_t begin, uint64_t end, uint32_t seed) {
  char tail[kTailBytes];
  if (end < begin + kTailBytes) return InvalidIndex();
  DATAOPS_RETURN_IF_ERROR(index.ReadExactly(end - kTailBytes, kTailBytes, tail));
  const uint64_t count = dataops::Load<uint64_t>(tail);
  if (count > (end - begin - kTailBytes) / kEntryBytes) return InvalidIndex();
  std::string bytes(count * kEntryBytes + sizeof count, '\0');
  const uint64_t windows_end = end - kTailBytes - count * kEntryBytes;
  DATAOPS_RETURN_IF_ERROR(index.ReadExactly(windows_end, bytes.size(), bytes.data()));
  if (ExtendCrc32c(seed, bytes.data(), bytes.size()) !=
      dataops::Load<uint32_t>(tail + sizeof count))
    return InvalidIndex();

  entries_.reserve(count + 1);
  for (const char* next = bytes.data(); entries_.size() <= count;) {
    const auto take = [&next](auto* field) {
      std::memcpy(field, next, sizeof *field);
      next += sizeof *field;
    };
    Entry entry;
    uint32_t kind = 0;
    for (auto* field : {&entry.point.stream_offset, &entry.point.file_offset, &entry.first_slot})
      take(field);
    for (auto* field : {&kind, &entry.point.checksum, &entry.point.member_bytes,
                        &entry.window_bytes, &entry.window_crc}) {
      take(field);
    }
    entry.point.starts_member = kind == kStartsMember;
    entry.point.skipped_bits = kind % 8;
    entry.window_offset = begin;
    begin += entry.window_bytes;
    if (kind > kStartsMember || entry.window_bytes > kLongestStoredWindow ||
        entry.point.stream_offset < entries_.back().point.stream_offset ||
        entry.first_slot < entries_.back().first_slot) {
      return InvalidIndex();
    }
    entries_.push_back(std::move(entry));
  }
  return begin == windows_end ? Status() : InvalidIndex();
}

Status PointTable::ReadPoint(const File& index, const Entry& entry, RestartPoint* point) {
  *point = entry.point;
  std::string& window = point->window.assign(entry.window_bytes, '\0');
  DATAOPS_RETURN_IF_ERROR(index.ReadExactly(entry.window_offset, window.size(), window.data()));
  return Crc32c(window.data(), window.size()) == entry.window_crc ? Status() : InvalidIndex();
}

const PointTable::Entry& PointTable::AtOrBefore(uint64_t stream_offset) const {
  return std::partition_point(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return entry.point.stream_offset <= stream_offset;
  })[-1];
}

}  // namespace dataops
