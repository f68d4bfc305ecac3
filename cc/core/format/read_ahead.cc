#include "cc/core/format/read_ahead.h"

#include <algorithm>

namespace dataops {
namespace {

// Inflated bytes that may wait for their file's turn. Two cores stay busy on files of up to twice
// this size.
constexpr uint64_t kInflateAheadBytes = 64 << 20;
constexpr uint64_t kInflateAheadBlocks = 3;  // For a file that is being read.
// The record that straddles two pieces is read twice, so a piece should hold many.
constexpr uint64_t kRecordsPerPiece = 8;
constexpr uint64_t kLongestPiece = 16 << 20;

uint64_t Weight(const Chunk& chunk) {
  const uint64_t end = chunk.damage ? chunk.damage->begin : chunk.end;
  return end - chunk.begin + chunk.records.capacity() * sizeof(std::string_view) + sizeof chunk;
}

}  // namespace

ReadAhead::ReadAhead(const FileSystem& files, const ReadOptions& options)
    : files_(files),
      options_(options),
      workers_(options.threads, [this](Workers::Lock& lock, const Cancelled&) {
        bool worked = false;
        // Planning changes nothing if it fails, and is tried again.
        static_cast<void>(CatchOutOfMemory([&] {
          worked = DoTask(lock);
          return Status();
        }));
        return worked;
      }) {}

ReadAhead::StreamRef ReadAhead::Add(FileRequest request) {
  auto stream = std::make_shared<Stream>();
  stream->request_ = std::move(request);
  const Workers::Lock lock = workers_.Acquire();
  return streams_.emplace_back(std::move(stream));
}

void ReadAhead::Remove(const StreamRef& stream) {
  const Workers::Lock lock = workers_.Acquire();
  streams_.erase(std::find(streams_.begin(), streams_.end(), stream));
}

ReadAhead::StreamRef ReadAhead::Reposition(const StreamRef& stream, uint64_t offset) {
  auto moved = std::make_shared<Stream>();
  moved->request_ = stream->request_;
  moved->request_.range = {offset};
  const Workers::Lock lock = workers_.Acquire();
  return *std::find(streams_.begin(), streams_.end(), stream) = moved;
}

Status ReadAhead::Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk) {
  *chunk = {};
  Workers::Lock lock = workers_.Acquire();
  awaited_ = &stream;
  const Status waited = workers_.Await(lock, [&] { return IsReady(stream); }, cancelled);
  awaited_ = nullptr;
  DATAOPS_RETURN_IF_ERROR(waited);
  if (stream.state_ == Stream::State::kClosed) return std::exchange(stream.error_, {});

  std::deque<Chunk>& chunks = stream.pieces_.front()->chunks;
  *chunk = std::move(chunks.front());
  chunks.pop_front();
  stream.queued_bytes_ -= Weight(*chunk);
  stream.delivered_end_ = chunk->end;
  IsReady(stream);  // Retires a finished piece, which makes room for another.
  workers_.Wake();
  return {};
}

// Puts the piece that continues the delivered slots in front, and tells whether it has a chunk or
// the stream has closed.
bool ReadAhead::IsReady(Stream& stream) {
  while (stream.state_ == Stream::State::kOpen) {
    const uint64_t position = stream.delivered_end_;
    if (stream.pieces_.empty()) {
      if (stream.compression_ != Compression::kNone || position >= stream.file_->size()) {
        stream.state_ = Stream::State::kClosed;
        break;
      }
      stream.planned_end_ = position;
      PlanPiece(stream);
    }
    Piece& piece = *stream.pieces_.front();
    const bool guessed = piece.range.start == ScanRange::Start::kGuess;
    if (!piece.chunks.empty() && (!guessed || piece.chunks.front().begin == position)) return true;
    if (!piece.done && piece.chunks.empty() && !(guessed && position >= piece.range.limit)) {
      return false;
    }
    if (!guessed && !piece.error.ok()) {
      stream.error_ = piece.error;
      stream.state_ = Stream::State::kClosed;
      break;
    }
    for (const Chunk& unused : piece.chunks) stream.queued_bytes_ -= Weight(unused);
    const uint64_t limit = piece.range.limit;
    piece.done = true;
    stream.pieces_.pop_front();
    if (guessed && position < limit) {
      stream.pieces_.push_front(std::make_shared<Piece>());
      stream.pieces_.front()->range = {position, limit};
    }
  }
  return stream.state_ == Stream::State::kClosed;
}

bool ReadAhead::DoTask(Workers::Lock& lock) {
  const size_t active = std::min(options_.active_files, streams_.size());
  // The active streams by urgency, then the ones to come.
  std::vector<StreamRef> order(streams_.begin(), streams_.end());
  std::stable_sort(order.begin(), order.begin() + active, [&](const auto& a, const auto& b) {
    return std::pair(a.get() != awaited_, a->queued_bytes_) <
           std::pair(b.get() != awaited_, b->queued_bytes_);
  });
  for (size_t i = 0; i < order.size(); ++i) {
    if (WorkOn(order[i], i < active, lock)) return true;
  }
  return false;
}

bool ReadAhead::WorkOn(StreamRef stream, bool active, Workers::Lock& lock) {
  if (stream->state_ == Stream::State::kNew) {
    Open(*stream, lock);
    return true;
  }
  if (stream->state_ != Stream::State::kOpen) return false;
  const bool plain = stream->compression_ == Compression::kNone;
  if (!plain &&
      !(active && stream->queued_bytes_ < kInflateAheadBlocks * options_.scan.block_bytes)) {
    uint64_t queued = 0;
    for (const StreamRef& other : streams_) queued += other->queued_bytes_;
    if (streams_.size() <= options_.active_files || queued >= kInflateAheadBytes) return false;
  }
  for (const std::shared_ptr<Piece>& piece : stream->pieces_) {
    if (piece->busy || piece->done) continue;
    Scan(*stream, piece, lock);
    return true;
  }
  const size_t depth = std::max<size_t>(2, (2 * options_.threads + 4) / options_.active_files);
  if (!plain || !active || stream->pieces_.size() >= depth ||
      std::max(stream->planned_end_, stream->delivered_end_) >= stream->file_->size()) {
    return false;
  }
  PlanPiece(*stream);
  Scan(*stream, stream->pieces_.back(), lock);
  return true;
}

void ReadAhead::Open(Stream& stream, Workers::Lock& lock) {
  stream.state_ = Stream::State::kOpening;
  const FileRequest& request = stream.request_;
  FileRef file;
  Compression compression = Compression::kNone;
  Status status = workers_.Unlocked(lock, [&]() -> Status {
    DATAOPS_RETURN_IF_ERROR(files_.Open(request.path, &file));
    if (request.expected) {
      DATAOPS_RETURN_IF_ERROR(CheckAsIndexed(*file, *request.expected));
    }
    return DetectCompression(*file, options_.compression, &compression);
  });
  if (status.ok()) {
    stream.file_ = std::move(file);
    stream.compression_ = compression;
    stream.delivered_end_ = stream.planned_end_ = request.range.begin;
    status = CatchOutOfMemory([&] {
      PlanPiece(stream);
      stream.pieces_.back()->range.start = request.range.start;
      return Status();
    });
  }
  stream.state_ = status.ok() ? Stream::State::kOpen : Stream::State::kClosed;
  stream.error_ = std::move(status);
}

void ReadAhead::PlanPiece(Stream& stream) {
  ScanRange& range = stream.pieces_.emplace_back(std::make_shared<Piece>())->range;
  range.begin = std::max(stream.planned_end_, stream.delivered_end_);
  if (range.begin > stream.delivered_end_ || stream.pieces_.size() > 1) {
    range.start = ScanRange::Start::kGuess;
  }
  if (stream.compression_ != Compression::kNone) return;
  const uint64_t for_records =
      std::min(kLongestPiece, kRecordsPerPiece * stream.typical_record_bytes_);
  stream.planned_end_ = range.limit =
      range.begin + std::max<uint64_t>(options_.scan.block_bytes, for_records);
}

void ReadAhead::Scan(Stream& stream, std::shared_ptr<Piece> piece, Workers::Lock& lock) {
  piece->busy = true;
  Chunk chunk;
  bool done = true;
  Status status = workers_.Unlocked(lock, [&]() -> Status {
    if (!piece->scanner) {
      piece->scanner.emplace(stream.file_, stream.compression_, options_.scan, piece->range);
    }
    DATAOPS_RETURN_IF_ERROR(piece->scanner->Next(&chunk));
    done = piece->scanner->done();
    if (done) piece->scanner.reset();
    return {};
  });
  piece->busy = false;
  if (piece->done) return;  // It was given up meanwhile.
  if (status.ok() && chunk.slots() > 0) {
    if (!chunk.records.empty() && !chunk.damage) {
      stream.typical_record_bytes_ = (chunk.end - chunk.begin) / chunk.records.size();
    }
    status = CatchOutOfMemory([&] {
      stream.queued_bytes_ += Weight(piece->chunks.emplace_back(std::move(chunk)));
      return Status();
    });
  }
  piece->done = done || !status.ok();
  piece->error = std::move(status);
}

}  // namespace dataops
