// The Scanner's sliding buffer over a file, which hides whether the file is compressed. All offsets
// count uncompressed bytes.
#ifndef CC_CORE_FORMAT_SCAN_BUFFER_H_
#define CC_CORE_FORMAT_SCAN_BUFFER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/base/crc32c.h"
#include "cc/core/format/decompressor.h"
#include "cc/core/format/framing.h"

namespace dataops {

struct ScanOptions {
  uint64_t max_record_bytes = kDefaultMaxRecordBytes;
  size_t block_bytes = 1 << 20;
  bool finds_points = false;
};

class ScanBuffer {
 public:
  // `from` and `to` are those of a ScanRange.
  ScanBuffer(uint64_t file_size, ReadBytes read, Compression compression,
             const ScanOptions& options, const RestartPointRef& from, RestartPointRef to);

  // One step towards holding [keep, wanted). A plain file is read on up to `ahead` if that is
  // convenient. Bytes already read never change, so views of block() stay valid.
  Status Fill(uint64_t keep, uint64_t wanted, uint64_t ahead);

  // Lets go of a block that has grown for a large record, if little of it lies after `keep`.
  void LeaveLargeBlock(uint64_t keep);
  uint64_t decoder_bytes() const { return stream_ ? stream_->held() : 0; }

  const BlockRef& block() const { return block_; }
  const char* At(uint64_t offset) const { return block_->data() + (offset - begin_); }
  uint64_t end() const { return end_; }
  // The CRC of [begin, end), for ranges that overlap earlier ones.
  uint32_t OverlappingCrc(uint64_t begin, uint64_t end);

  bool compressed() const { return stream_ != nullptr; }
  // Whether no more bytes can be added: the data ends at end(), or breaks off with fault().
  bool exhausted() const { return ended_ || !fault_.empty(); }
  bool ended() const { return ended_; }
  const std::string& fault() const { return fault_; }
  bool member_is_corrupt() const { return corrupt_ && !fault_.empty(); }
  // The offset at which the data ends at the latest. While decompressing it is unknown, so huge.
  uint64_t limit() const;
  // Where the latest member began.
  uint64_t member_begin() const { return member_begin_; }
  // Drops what is held and the fault. Whatever comes next is numbered from `offset`.
  void Restart(uint64_t offset);
  // The restart points that were found, until the caller takes them.
  std::vector<RestartPoint>& points() { return points_; }

 private:
  Status FillPlain(uint64_t keep, uint64_t wanted, uint64_t ahead);
  Status FillDecompressed(uint64_t keep, uint64_t goal);
  void MoveToNewBlock(uint64_t keep, size_t capacity);
  size_t room() const { return block_ ? block_->capacity() - (end_ - begin_) : 0; }

  const uint64_t file_size_;
  const ReadBytes read_;
  const size_t block_bytes_;
  const RestartPointRef to_;
  std::unique_ptr<Decompressor> stream_;
  BlockRef block_;  // Holds [begin_, end_).
  uint64_t begin_ = 0;
  uint64_t end_ = 0;
  uint64_t member_begin_ = 0;
  bool ended_ = false;
  std::string fault_;
  bool corrupt_ = false;
  std::vector<RestartPoint> points_;
  RangeCrc32c range_crc_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_SCAN_BUFFER_H_
