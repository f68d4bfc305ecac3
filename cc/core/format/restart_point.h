// A restart point is an offset in a compressed file at which decompression can begin: the start of
// a member, or of a deflate block together with the 32 KiB before it (its window). The Decompressor
// and FileWriter find them, an index stores them, and readers seek with them.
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

  uint64_t stream_offset = 0;  // In the uncompressed bytes.
  uint64_t file_offset = 0;
  bool starts_member = true;
  bool follows_fault = false;  // Then no earlier point leads to the bytes after it.

  // The rest describes a deflate block inside a member.
  uint8_t skipped_bits = 0;   // Of the byte at file_offset, which belong to the block before.
  uint32_t checksum = 0;      // Of the member's bytes so far, as its trailer takes it.
  uint32_t member_bytes = 0;  // Their number, modulo 2^32.
  std::string window = {};    // The last of them, compressed. Empty if the block refers to none.

  // How far it must lie after the previous point, for points to take at most 2% of the file.
  uint64_t least_distance() const { return 50 * (kStoredBytes + window.size()); }
};

using RestartPointRef = std::shared_ptr<const RestartPoint>;

// Where several threads can each start to scan an intact compressed file.
struct ScanSplits {
  struct Split {
    uint64_t begin;      // Of the first record after the point.
    RestartPoint point;  // Without its window.
  };

  std::vector<Split> list;  // From the start of the file to its end, both included.
  std::function<RestartPointRef(const RestartPoint&)> with_window;  // Blocks. Null if it fails.
};

using ScanSplitsRef = std::shared_ptr<const ScanSplits>;

std::string CompressWindow(std::string_view bytes);
// Gives nothing if `compressed` is invalid, so that a block which needs the window fails.
std::string DecompressWindow(std::string_view compressed);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_RESTART_POINT_H_
