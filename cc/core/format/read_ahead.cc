#include "cc/core/format/read_ahead.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"

namespace dataops {

namespace {

// These two are for the whole process, and divided among its readers.
uint64_t ScanAheadBytes() { return std::max<uint64_t>(ThreadLimit(), 8) * (3 << 20); }
// Decompressed bytes of files that are not active yet. Two cores stay busy on files of up to twice
// this size.
uint64_t DecompressAheadBytes() { return std::max<uint64_t>(ThreadLimit(), 8) * (8 << 20); }

constexpr uint64_t kDecompressAheadBlocks = 3;  // For an active file.

}  // namespace

size_t ReadAhead::files_ahead() const {
  constexpr size_t kMost = 256, kToHideOpening = 2;
  const size_t least = std::min(options_.threads, ThreadLimit()) + kToHideOpening;
  // Half of them are being opened while the other half is being read.
  const size_t wanted =
      latency_->slow() ? 2 * latency_->bytes_ahead() / (typical_file_bytes_ + 1) : 0;
  const size_t descriptors = OpenFileLimit() / 2 / MemoryQuota::readers();
  return std::max<size_t>(1, std::min({std::max(wanted, least), kMost, descriptors}));
}

// One more than the scheduler's depth, for the piece that the consumer is in.
size_t ReadAhead::pieces_per_file() const {
  return std::max<size_t>(2, (scheduler_.depth() + 1) / options_.active_files);
}

ReadAhead::StreamRef ReadAhead::Add(FileRequest request) {
  auto stream = std::make_shared<Stream>(std::move(request), options_, latency_);
  const Workers::Lock lock = scheduler_.Acquire();
  scheduler_.Join();
  return streams_.emplace_back(std::move(stream));
}

void ReadAhead::Remove(const StreamRef& stream) {
  const Workers::Lock lock = scheduler_.Acquire();
  streams_.erase(std::find(streams_.begin(), streams_.end(), stream));
  if (streams_.empty()) scheduler_.Leave();
}

ReadAhead::StreamRef ReadAhead::Reposition(const StreamRef& stream, uint64_t offset,
                                           RestartPointRef from) {
  FileRequest request = stream->request_;
  request.range = {offset};
  request.range.from = std::move(from);
  const auto moved = std::make_shared<Stream>(std::move(request), options_, latency_);
  const Workers::Lock lock = scheduler_.Acquire();
  return *std::find(streams_.begin(), streams_.end(), stream) = moved;
}

Status ReadAhead::Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk) {
  *chunk = {};
  Workers::Lock lock = scheduler_.Acquire();
  wanted_ = &stream;
  const Status waited = scheduler_.Await(lock, [&] { return stream.IsReady(); }, cancelled);
  wanted_ = nullptr;
  return waited.ok() ? Take(stream, chunk) : waited;
}

bool ReadAhead::IsClosed(const Stream& stream) {
  const Workers::Lock lock = scheduler_.Acquire();
  return stream.state_ == Stream::State::kClosed;
}

Status ReadAhead::NextOfAny(const Cancelled& cancelled, StreamRef* stream, Chunk* chunk) {
  *chunk = {};
  Workers::Lock lock = scheduler_.Acquire();
  const auto any_is_ready = [&] {
    for (size_t i = 0; i < active(); ++i) {
      if ((*stream = streams_[i])->IsReady()) return true;
    }
    return false;
  };
  wanted_ = streams_.front().get();
  const Status waited = scheduler_.Await(lock, any_is_ready, cancelled);
  wanted_ = nullptr;
  return waited.ok() ? Take(**stream, chunk) : waited;
}

Status ReadAhead::Take(Stream& stream, Chunk* chunk) {
  const Status status = stream.Take(chunk);
  if (chunk->slots() > 0) scheduler_.Wake();
  return status;
}

bool ReadAhead::PlanTasks() {
  for (const StreamRef& stream : streams_) {
    if (stream->Open(files_, scheduler_)) {
      const uint64_t typical = typical_file_bytes_, size = stream->file_->size();
      typical_file_bytes_ = typical == 0 ? size : (3 * typical + size) / 4;
    }
    if (stream->state_ == Stream::State::kOpen && stream->compression_ == Compression::kNone)
      stream->prefetcher_->SkipTo(stream->delivered_end_);
  }
  return !streams_.empty();
}

Status ReadAhead::RunTask(Workers::Lock& lock, const Cancelled&, bool* worked) {
  if (latency_->slow()) Prefetch();
  // The active streams by urgency, then the ones to come.
  const size_t active = this->active();
  std::vector<const StreamRef*> order;
  for (const StreamRef& stream : streams_) order.push_back(&stream);
  std::stable_sort(order.begin(), order.begin() + active, [&](const auto* a, const auto* b) {
    return std::pair(a->get() != wanted_, (*a)->queued_bytes_) <
           std::pair(b->get() != wanted_, (*b)->queued_bytes_);
  });
  for (size_t i = 0; i < order.size() && !*worked; ++i)
    *worked = WorkOn(*order[i], i < active, lock);
  return {};
}

// What the consumer needs now is no read-ahead: the record that it is waiting for, and a decoder
// for each active file.
uint64_t ReadAhead::CountHeld() {
  uint64_t held = queued_bytes_ = 0;
  for (size_t i = 0; i < streams_.size(); ++i) {
    const Stream& stream = *streams_[i];
    queued_bytes_ += stream.queued_bytes_;
    if (stream.prefetcher_) held += stream.prefetcher_->held();
    for (const Stream::PieceRef& piece : stream.pieces_) {
      if (i >= active() || piece != stream.pieces_.front()) held += piece->decoder_bytes;
      if (piece->has_begun_large_record && !IsAwaited(stream, *piece))
        held += piece->large_record_bytes;
    }
  }
  return held + queued_bytes_;
}

bool ReadAhead::DropLast() {
  for (size_t i = streams_.size(); i-- > 0;) {
    if (streams_[i]->DropLast(i < active() || streams_[i].get() == wanted_)) return true;
  }
  return false;
}

// Gives the bytes that should be in flight to the streams that need them first.
void ReadAhead::Prefetch() {
  const uint64_t ahead = latency_->bytes_ahead();
  uint64_t left = ahead;
  for (const StreamRef& stream : streams_) {
    if (stream->prefetcher_) left -= std::min(left, stream->prefetcher_->held());
  }
  while (left > 0 && !scheduler_.quota().Admits(left)) left /= 2;
  for (size_t i = 0; i < streams_.size() && left > 0; ++i) {
    Stream& stream = *streams_[i];
    if (stream.state_ == Stream::State::kOpening && i >= options_.active_files - 1) break;
    const bool starts_here =
        stream.state_ == Stream::State::kDetecting && stream.request_.range.begin == 0;
    if (!(stream.state_ == Stream::State::kOpen || starts_here) || !stream.error_.ok()) continue;
    // One core decompresses only so much, and the files behind this one keep other cores busy.
    constexpr size_t kDecompressedAtOnce = 4;
    const size_t sharers =
        std::max(active(), stream.compression_ == Compression::kNone ? 1 : kDecompressedAtOnce);
    if (!stream.prefetcher_->FetchAhead(ahead / sharers, &left)) break;
  }
  scheduler_.UpdateHeld();
}

bool ReadAhead::IsAwaited(const Stream& stream, const Stream::Piece& piece) const {
  return &stream == wanted_ && &piece == stream.pieces_.front().get() && piece.chunks.empty();
}

bool ReadAhead::WorkOn(StreamRef stream, bool active, Workers::Lock& lock) {
  if (!stream->error_.ok() || IsInFlight(stream->awaited_)) return false;
  stream->awaited_ = nullptr;
  // On slow storage, a file's first bytes come with its first fetch, which Prefetch starts.
  const bool may_fetch = active || !latency_->slow();
  if (stream->state_ == Stream::State::kDetecting && !stream->busy_ &&
      (may_fetch || stream->prefetcher_->held() > 0)) {
    stream->Detect(scheduler_, lock);
    return true;
  }
  if (stream->state_ != Stream::State::kOpen) return false;

  const bool may_go_ahead = MayScanAhead(*stream, active);
  for (const Stream::PieceRef& piece : stream->pieces_) {
    const bool is_awaited = IsAwaited(*stream, *piece);
    if (!may_go_ahead && !is_awaited) return false;
    if (piece->busy || piece->done || !piece->error.ok()) continue;
    // A record that exceeds a block takes all its memory before it gives a chunk.
    if (const uint64_t bytes = piece->large_record_bytes; bytes && !piece->has_begun_large_record) {
      MemoryQuota& quota = scheduler_.quota();
      if (!(is_awaited ? quota.Reserve(bytes) : quota.Admits(bytes))) return false;
      piece->has_begun_large_record = true;
      scheduler_.UpdateHeld();
    }
    stream->Scan(piece, scheduler_, lock);
    return true;
  }
  if (!may_go_ahead || !active || (stream->is_sequential() && !stream->pieces_.empty()) ||
      stream->pieces_.size() >= pieces_per_file() ||
      std::max(stream->planned_end_, stream->delivered_end_) >= stream->planning_end()) {
    return false;
  }
  stream->PlanPiece();
  stream->Scan(stream->pieces_.back(), scheduler_, lock);
  return true;
}

bool ReadAhead::MayScanAhead(const Stream& stream, bool active) {
  const size_t block = options_.block_bytes(), readers = MemoryQuota::readers();
  const bool plain = stream.compression_ == Compression::kNone;
  const bool has_room = queued_bytes_ + block <= ScanAheadBytes() / readers;
  bool wanted = false;
  if (active) {
    const uint64_t most = plain || stream.splits_ ? pieces_per_file() * stream.piece_bytes()
                                                  : kDecompressAheadBlocks * block;
    wanted = stream.queued_bytes_ < most && (readers == 1 || has_room);
  } else if (plain) {
    wanted = stream.queued_bytes_ == 0 && !stream.is_sequential() && has_room;
  }
  if (!plain && streams_.size() > options_.active_files)
    wanted |= queued_bytes_ + block <= DecompressAheadBytes() / readers;
  return wanted && scheduler_.quota().Admits(block);
}

}  // namespace dataops
