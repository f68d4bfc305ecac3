// A run of consecutive records that one thread has framed, for FileWriter to put in its stream.
#ifndef CC_CORE_WRITE_FRAMED_RUN_H_
#define CC_CORE_WRITE_FRAMED_RUN_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/format/framing.h"

namespace dataops {

struct BlockPiece {
  BlockRef memory;  // Of `bytes`.
  std::string_view bytes;
};

// Hands `put` the header, the record and the footer, each as an address and a size.
template <typename Put>
inline void FrameRecord(std::string_view record, Put&& put) {
  struct {
    uint64_t length;
    uint32_t checksum;
  } header = {record.size(), 0};
  header.checksum = Checksum(reinterpret_cast<const char*>(&header.length), sizeof header.length);
  const uint32_t footer = Checksum(record.data(), record.size());
  put(&header, kHeaderBytes);
  put(record.data(), record.size());
  put(&footer, sizeof footer);
}

class FramedRun {
 public:
  // What a run should take: much more work than handing it out, and little enough for a cache.
  static constexpr size_t kUsualBytes = 256 << 10;

  // `record` must be under 2 GiB. Throws std::bad_alloc.
  void Add(std::string_view record);
  // Rows may turn out far larger than those before them. The run should then end early.
  bool is_full() const { return bytes_ >= 64 * kUsualBytes; }

  uint64_t bytes() const { return bytes_; }
  // Of each record, with its framing.
  const std::vector<uint32_t>& sizes() const { return sizes_; }
  // None ends inside a record.
  const std::vector<BlockPiece>& pieces() const { return pieces_; }

 private:
  std::vector<BlockPiece> pieces_;
  std::vector<uint32_t> sizes_;
  size_t room_ = 0;  // After the last piece.
  uint64_t bytes_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_WRITE_FRAMED_RUN_H_
