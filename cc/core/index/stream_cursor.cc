#include "cc/core/index/stream_cursor.h"

#include <algorithm>
#include <cstring>

#include "cc/core/base/random.h"

namespace dataops {

namespace {

constexpr size_t kInputBytes = Prefetcher::kSmallestFetch;
constexpr size_t kBufferBytes = 128 << 10;
// Deflate moves its window after each call, so shorter reads go through the buffer.
constexpr size_t kShortestDirectRead = 64 << 10;

// Estimates the offset in the file up to which input is needed for the bytes before `goal`.
uint64_t InputEnd(const Index& index, uint64_t goal) {
  const RestartPoint& before = index.points().AtOrBefore(goal).point;
  const RestartPoint after = index.PointAfter(goal);
  const uint64_t span = after.stream_offset - before.stream_offset;
  // Between distant points the next reader will go on with this cursor, and need its input.
  if (span == 0 || span > kLongSeekBytes) return after.file_offset;
  return before.file_offset +
         Scale(after.file_offset - before.file_offset, goal - before.stream_offset, span);
}

}  // namespace

StreamCursor::StreamCursor(const FileRef& file, LatencyEstimatorRef latency,
                           const RestartPoint& from)
    : file_size_(file->size()),
      latency_(std::move(latency)),
      origin_(from.stream_offset),
      prefetcher_(file, latency_) {
  prefetcher_.SkipTo(from.file_offset);
}

void StreamCursor::Start(const RestartPoint& from, Compression compression,
                         uint64_t max_record_bytes) {
  const auto read = [this](auto... arguments) { return prefetcher_.Read(arguments...); };
  stream_.emplace(file_size_, read, compression, DecoderOptions{max_record_bytes}, kInputBytes,
                  from);
}

uint64_t StreamCursor::held() const {
  return prefetcher_.held() + (stream_ ? stream_->held() : 0) + (buffer_ ? buffer_->capacity() : 0);
}

void StreamCursor::FetchAhead(const Index& index, uint64_t goal) {
  // One core decompresses only so much, and other cursors fetch too.
  constexpr uint64_t kCursors = 8;
  if (!latency_->slow() || !fault_.empty()) return;
  uint64_t ahead = std::max<uint64_t>(latency_->bytes_ahead() / kCursors, kInputBytes);
  prefetcher_.FetchAhead(ahead, &ahead, InputEnd(index, goal) + 2 * kInputBytes);
}

Status StreamCursor::Read(const Index& index, const Cancelled& cancelled, ReadRequest* request) {
  while (request->read < request->size) {
    const uint64_t offset = request->offset + request->read, left = request->size - request->read;
    char* const out = request->out + request->read;
    if (offset < end_) {
      const size_t count = std::min(left, end_ - offset);
      std::memcpy(out, buffer_->data() + (offset - begin_), count);
      request->read += count;
    } else if (!fault_.empty()) {
      break;
    } else if (cancelled()) {
      return CancelledError();
    } else if (offset == end_ && left >= kShortestDirectRead) {
      DATAOPS_RETURN_IF_ERROR(Decompress(index, out, std::min<uint64_t>(left, 8 * kBufferBytes)));
      request->read += end_ - offset;
      begin_ = end_;
    } else {
      if (!buffer_) buffer_.emplace(std::min(kBufferBytes, index.header().summary.stream_bytes));
      begin_ = end_;
      DATAOPS_RETURN_IF_ERROR(Decompress(index, buffer_->data(), buffer_->capacity()));
    }
  }
  return {};
}

Status StreamCursor::Decompress(const Index& index, char* out, size_t room) {
  const RestartPoint next = index.PointAfter(end_);
  const bool is_intact = index.header().summary.damaged == 0 && end_ < next.stream_offset;
  Decompressor::Output output;
  DATAOPS_RETURN_IF_ERROR(
      is_intact ? stream_->ReadTowards(next, next.stream_offset - end_, out, room, &output)
                : stream_->Read(out, room, &output));
  end_ += output.size;
  fault_ = output.fault.empty() && output.ends_file ? "truncated: the data ends before it did"
                                                    : std::move(output.fault);
  return {};
}

}  // namespace dataops
