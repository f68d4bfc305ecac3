// The section of an index that lists a compressed file's restart points. IndexWriter writes it and
// Index loads it. docs/index-format.md describes the bytes.
#ifndef CC_CORE_INDEX_POINT_TABLE_H_
#define CC_CORE_INDEX_POINT_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cc/core/format/restart_point.h"
#include "cc/core/io/file.h"

namespace dataops {

// Immutable once it is loaded. The windows stay in the index's file.
class PointTable {
 public:
  struct Entry {
    RestartPoint point;       // Without its window.
    uint64_t first_slot = 0;  // The first that begins at or after the point.
    uint64_t window_offset = 0;
    uint32_t window_bytes = 0;
    uint32_t window_crc = 0;
  };

  // `first_slots` has one for each point. The CRC continues from `seed`.
  static void Write(const std::vector<RestartPoint>& points,
                    const std::vector<uint64_t>& first_slots, uint32_t seed, std::string* bytes);
  // From the bytes [begin, end) of `index`.
  Status Load(const File& index, uint64_t begin, uint64_t end, uint32_t seed);
  static Status ReadPoint(const File& index, const Entry& entry, RestartPoint* point);

  // The first stands for the start of the file.
  const std::vector<Entry>& entries() const { return entries_; }
  const Entry& AtOrBefore(uint64_t stream_offset) const;

 private:
  std::vector<Entry> entries_ = {Entry()};
};

inline Status InvalidIndex() {
  return Status(Code::kDataLoss, "the index is truncated, corrupt or for other data");
}

}  // namespace dataops

#endif  // CC_CORE_INDEX_POINT_TABLE_H_
