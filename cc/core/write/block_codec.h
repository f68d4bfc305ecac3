// Compresses a stream for FileWriter in independent blocks, so that any thread can compress one and
// a reader can start at any.
//
// GZIP and ZLIB blocks join into one member. A member for each would be simpler, but not every
// reader goes on after the first. A zstd block is a frame.
#ifndef CC_CORE_WRITE_BLOCK_CODEC_H_
#define CC_CORE_WRITE_BLOCK_CODEC_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "cc/core/base/block.h"
#include "cc/core/format/compression.h"
#include "cc/core/format/restart_point.h"

namespace dataops {

struct CompressedBlock {
  BlockRef memory;  // Of `bytes`.
  std::string_view bytes;
  size_t stream_bytes = 0;  // Before compression.
  uint32_t checksum = 0;    // Of those, if the trailer needs one.
};

bool CanWrite(Compression compression);

// For any `compression` that can be written but kNone. Throws std::bad_alloc.
CompressedBlock Compress(Compression compression, std::string_view block);

// Makes the header and the trailer that GZIP and ZLIB put around a file's blocks.
class StreamWrapper {
 public:
  explicit StreamWrapper(Compression compression);

  std::string_view Header() const;
  // For each block, in order.
  void Add(const CompressedBlock& block);
  // For the next block, which will lie at `file_offset`.
  RestartPoint NextPoint(uint64_t file_offset) const;
  std::string Trailer() const;

  uint64_t stream_bytes() const { return stream_bytes_; }

 private:
  const Compression compression_;
  uint32_t checksum_;
  uint64_t stream_bytes_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_WRITE_BLOCK_CODEC_H_
