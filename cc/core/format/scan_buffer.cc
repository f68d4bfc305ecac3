#include "cc/core/format/scan_buffer.h"

#include <algorithm>
#include <cstring>

namespace dataops {

ScanBuffer::ScanBuffer(uint64_t file_size, ReadBytes read, Compression compression,
                       const ScanOptions& options, const RestartPointRef& from, RestartPointRef to)
    : file_size_(file_size),
      read_(std::move(read)),
      block_bytes_(options.block_bytes),
      to_(std::move(to)) {
  if (compression == Compression::kNone) return;
  stream_ = std::make_unique<Decompressor>(
      file_size, read_, compression, DecoderOptions{options.max_record_bytes, options.finds_points},
      block_bytes_ / 2, from ? *from : RestartPoint());
  begin_ = end_ = from ? from->stream_offset : 0;
}

Status ScanBuffer::Fill(uint64_t keep, uint64_t wanted, uint64_t ahead) {
  if (end_ >= wanted || exhausted()) return {};
  return compressed() ? FillDecompressed(std::min(keep, end_), std::max(wanted, ahead))
                      : FillPlain(keep, wanted, ahead);
}

Status ScanBuffer::FillPlain(uint64_t keep, uint64_t wanted, uint64_t ahead) {
  const uint64_t size = file_size_;
  if (keep > end_) Restart(std::min(keep, size));
  keep = std::min(keep, end_);
  const uint64_t goal = std::min(size, std::max(wanted, ahead));
  if (!block_ || room() < std::min(size, wanted) - end_) {
    // The spare room usually lets the last record be completed without another move.
    MoveToNewBlock(keep, std::min(size - keep, goal - keep + block_bytes_ / 4));
  }
  const size_t count = std::min<uint64_t>(goal - end_, room());
  size_t read = 0;
  const Status status = read_(end_, count, block_->data() + (end_ - begin_), &read);
  end_ += read;
  DATAOPS_RETURN_IF_ERROR(status);
  if (read < count) fault_ = kShrank;
  ended_ = read < count || end_ == size;
  return {};
}

Status ScanBuffer::FillDecompressed(uint64_t keep, uint64_t goal) {
  if (room() == 0) {
    // A length may be forged, so the block grows only to a multiple of the bytes that have arrived.
    const uint64_t held = end_ - keep, usual = std::max<uint64_t>(block_bytes_, 2 * held);
    const uint64_t large = goal - keep > usual ? goal - keep + block_bytes_ / 4 : 0;
    MoveToNewBlock(keep, std::max(usual, std::min(large, 8 * held)));
  }
  Decompressor::Output output;
  char* const out = block_->data() + (end_ - begin_);
  // After its last point, a range needs only the rest of one record.
  const size_t count = std::min({room(), block_bytes_, to_ ? goal - end_ : block_bytes_});
  DATAOPS_RETURN_IF_ERROR(
      to_ && end_ < to_->stream_offset
          ? stream_->ReadTowards(*to_, to_->stream_offset - end_, out, count, &output)
          : stream_->Read(out, count, &output));
  if (output.starts_member) member_begin_ = end_;
  for (RestartPoint& point : output.points)
    points_.emplace_back(std::move(point)).stream_offset += end_;
  end_ += output.size;
  ended_ = output.ends_file;
  fault_ = std::move(output.fault);
  corrupt_ = output.corrupt;
  return {};
}

void ScanBuffer::LeaveLargeBlock(uint64_t keep) {
  constexpr size_t kRoomForAHeader = 4096;
  if (block_ && block_->capacity() > 4 * block_bytes_ && keep <= end_ &&
      end_ - keep <= block_bytes_)
    MoveToNewBlock(keep, end_ - keep + std::min(kRoomForAHeader, block_bytes_));
}

void ScanBuffer::MoveToNewBlock(uint64_t keep, size_t capacity) {
  auto block = std::make_shared<Block>(capacity);
  if (keep < end_) std::memcpy(block->data(), At(keep), end_ - keep);
  block_ = std::move(block);
  begin_ = keep;
  range_crc_.Reset();
}

uint32_t ScanBuffer::OverlappingCrc(uint64_t begin, uint64_t end) {
  return range_crc_.Of(block_->data(), begin - begin_, end - begin_);
}

uint64_t ScanBuffer::limit() const {
  return exhausted() ? end_ : compressed() ? end_ + 2 * kImpossibleLength : file_size_;
}

void ScanBuffer::Restart(uint64_t offset) {
  if (offset != end_) {
    block_ = nullptr;
    begin_ = end_ = offset;
  }
  fault_.clear();
}

}  // namespace dataops
