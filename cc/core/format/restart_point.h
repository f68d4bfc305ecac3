// Places in a compressed file where inflating can begin.
#ifndef CC_CORE_FORMAT_RESTART_POINT_H_
#define CC_CORE_FORMAT_RESTART_POINT_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace dataops {

struct RestartPoint {
  static constexpr size_t kStoredBytes = 44;  // In an index, besides the window.
  static constexpr size_t kWindowBytes = 32 << 10;

  uint64_t stream_offset = 0;  // Among the uncompressed bytes.
  uint64_t file_offset = 0;
  bool starts_member = true;
  bool follows_fault = false;  // Then no earlier point leads to the bytes behind it.

  // The rest describes a deflate block inside a member.
  uint8_t skipped_bits = 0;   // Of the byte at file_offset, which belong to the block before.
  uint32_t checksum = 0;      // Of the member's bytes so far, as its trailer takes it.
  uint32_t member_bytes = 0;  // Their number, modulo 2^32.
  std::string window = {};    // The last of them, packed. Empty if the block refers to none.

  // How far it must lie behind the previous point, for points to take at most 2% of the file.
  uint64_t least_distance() const { return 50 * (kStoredBytes + window.size()); }
};

using RestartPointRef = std::shared_ptr<const RestartPoint>;

// Where an intact file can be divided among threads.
struct Division {
  struct Cut {
    uint64_t begin;      // Of the first record behind the point.
    RestartPoint point;  // Without its window.
  };

  std::vector<Cut> cuts;  // From the start of the file to its end, both included.
  std::function<RestartPointRef(const RestartPoint&)> with_window;  // Blocks. Null if it fails.
};

using DivisionRef = std::shared_ptr<const Division>;

std::string PackWindow(std::string_view bytes);
// Gives nothing if `packed` is invalid, so that a block which needs the window fails.
std::string UnpackWindow(std::string_view packed);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_RESTART_POINT_H_
