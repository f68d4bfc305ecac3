#include "cc/core/format/read_ahead.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"

namespace dataops {

namespace {

// These three are for the whole process, and divided among its readers.
constexpr uint64_t kBlocksInUseBytes = 16 << 20;
constexpr uint64_t kScanAheadBytes = 24 << 20;
// Inflated bytes that may wait for their file's turn. Two cores stay busy on files of up to twice
// this size.
constexpr uint64_t kInflateAheadBytes = 64 << 20;

constexpr size_t kSmallestSharedBlock = 128 << 10;
constexpr uint64_t kInflateAheadBlocks = 3;  // For a file that is being read.
// The record that straddles two pieces is read twice, so a piece should hold many.
constexpr uint64_t kRecordsPerPiece = 8;
constexpr uint64_t kLongestPiece = 16 << 20;

uint64_t Weight(const Chunk& chunk) {
  const uint64_t end = chunk.damage ? chunk.damage->begin : chunk.end;
  return end - chunk.begin + chunk.records.capacity() * sizeof(std::string_view) + sizeof chunk;
}

}  // namespace

ReadAhead::ReadAhead(FileSystemRef files, const ReadOptions& options)
    : files_(std::move(files)),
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

size_t ReadAhead::files_ahead() const {
  constexpr size_t kMost = 256, kToHideOpening = 2;
  const size_t least = std::min(options_.threads, ThreadLimit()) + kToHideOpening;
  // Half of them are being opened while the other half is being read.
  const size_t wanted =
      latency_->slow() ? 2 * latency_->bytes_ahead() / (typical_file_bytes_ + 1) : 0;
  const size_t descriptors = OpenFileLimit() / 2 / MemoryQuota::readers();
  return std::max<size_t>(1, std::min({std::max(wanted, least), kMost, descriptors}));
}

size_t ReadAhead::block_bytes() const {
  if (!options_.shares_blocks) return options_.scan.block_bytes;
  const uint64_t each =
      std::min(kBlocksInUseBytes / MemoryQuota::readers(), MemoryQuota::share() / 4);
  return std::min(std::max<uint64_t>(each, kSmallestSharedBlock), options_.scan.block_bytes);
}

ReadAhead::StreamRef ReadAhead::Add(FileRequest request) {
  auto stream = std::make_shared<Stream>();
  stream->request_ = std::move(request);
  const Workers::Lock lock = workers_.Acquire();
  if (!quota_) quota_.emplace(workers_.Locked([this] { GiveBack(); }));
  return streams_.emplace_back(std::move(stream));
}

void ReadAhead::Remove(const StreamRef& stream) {
  const Workers::Lock lock = workers_.Acquire();
  streams_.erase(std::find(streams_.begin(), streams_.end(), stream));
  if (streams_.empty()) quota_.reset();
}

ReadAhead::StreamRef ReadAhead::Reposition(const StreamRef& stream, uint64_t offset,
                                           RestartPointRef from) {
  auto moved = std::make_shared<Stream>();
  moved->request_ = stream->request_;
  moved->request_.range = {offset};
  moved->request_.range.from = std::move(from);
  const Workers::Lock lock = workers_.Acquire();
  return *std::find(streams_.begin(), streams_.end(), stream) = moved;
}

Status ReadAhead::Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk) {
  *chunk = {};
  Workers::Lock lock = workers_.Acquire();
  wanted_ = &stream;
  const Status waited = workers_.Await(lock, [&] { return IsReady(stream); }, cancelled);
  wanted_ = nullptr;
  return waited.ok() ? Take(stream, chunk) : waited;
}

bool ReadAhead::IsClosed(const Stream& stream) {
  const Workers::Lock lock = workers_.Acquire();
  return stream.state_ == Stream::State::kClosed;
}

Status ReadAhead::NextOfAny(const Cancelled& cancelled, StreamRef* stream, Chunk* chunk) {
  *chunk = {};
  Workers::Lock lock = workers_.Acquire();
  const auto any_is_ready = [&] {
    for (size_t i = 0; i < active(); ++i) {
      if (IsReady(*(*stream = streams_[i]))) return true;
    }
    return false;
  };
  wanted_ = streams_.front().get();
  const Status waited = workers_.Await(lock, any_is_ready, cancelled);
  wanted_ = nullptr;
  return waited.ok() ? Take(**stream, chunk) : waited;
}

// `stream` is ready.
Status ReadAhead::Take(Stream& stream, Chunk* chunk) {
  if (!stream.error_.ok() || stream.state_ == Stream::State::kClosed)
    return std::exchange(stream.error_, {});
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
// the stream has failed or closed.
bool ReadAhead::IsReady(Stream& stream) {
  while (stream.state_ == Stream::State::kOpen && stream.error_.ok()) {
    const uint64_t position = stream.delivered_end_;
    if (stream.pieces_.empty()) {
      if (position >= stream.planning_end()) {
        stream.state_ = Stream::State::kClosed;
        break;
      }
      stream.planned_end_ = position;
      PlanPiece(stream);
    }
    Piece& piece = *stream.pieces_.front();
    const bool guessed = piece.guessed();
    if (!piece.chunks.empty() && (!guessed || piece.chunks.front().begin == position)) return true;
    if (!piece.error.ok()) {
      Fail(stream, std::exchange(piece.error, {}),
           piece.done ? Stream::State::kClosed : Stream::State::kOpen);
      break;
    }
    if (!piece.done && piece.chunks.empty() && !(guessed && position >= piece.range.limit))
      return false;
    for (const Chunk& unused : piece.chunks) stream.queued_bytes_ -= Weight(unused);
    const uint64_t limit = piece.range.limit;
    piece.done = true;
    stream.pieces_.pop_front();
    if (guessed && position < limit && stream.splits_) {
      for (const std::shared_ptr<Piece>& later : stream.pieces_) later->done = true;
      stream.pieces_.clear();
      stream.queued_bytes_ = 0;
      stream.planned_end_ = position;
      PlanSplitPiece(stream, /*is_last=*/true);
    } else if (guessed && position < limit) {
      stream.pieces_.push_front(std::make_shared<Piece>());
      stream.pieces_.front()->range = {position, limit};
    }
  }
  return stream.state_ == Stream::State::kClosed || !stream.error_.ok();
}

void ReadAhead::Fail(Stream& stream, Status error, Stream::State retry_from) {
  stream.state_ = IsTransient(error) ? retry_from : Stream::State::kClosed;
  stream.error_ = std::move(error);
}

bool ReadAhead::DoTask(Workers::Lock& lock) {
  if (streams_.empty()) return false;
  for (const StreamRef& stream : streams_) Open(*stream);
  FetchAhead();
  // The active streams by urgency, then the ones to come.
  const size_t active = this->active();
  std::vector<const StreamRef*> order;
  for (const StreamRef& stream : streams_) order.push_back(&stream);
  std::stable_sort(order.begin(), order.begin() + active, [&](const auto* a, const auto* b) {
    return std::pair(a->get() != wanted_, (*a)->queued_bytes_) <
           std::pair(b->get() != wanted_, (*b)->queued_bytes_);
  });
  for (size_t i = 0; i < order.size(); ++i) {
    if (WorkOn(*order[i], i < active, lock)) return true;
  }
  return false;
}

// Takes `stream` as far towards an open file as it can go now.
void ReadAhead::Open(Stream& stream) {
  if (stream.state_ == Stream::State::kNew && stream.error_.ok()) {
    stream.opening_ = std::make_shared<Opening>();
    RunAsync(stream.opening_,
             [files = files_, latency = latency_, request = stream.request_,
              &opened = *stream.opening_]() -> Status {
               DATAOPS_RETURN_IF_ERROR(files->OpenTimed(request.path, *latency, &opened.file));
               if (request.check) DATAOPS_RETURN_IF_ERROR(request.check(*opened.file, *latency));
               if (request.find_splits && !latency->slow())
                 opened.splits = request.find_splits(*opened.file);
               return {};
             });
    workers_.WakeAfter(*stream.opening_);
    stream.state_ = Stream::State::kOpening;
  }
  if (stream.state_ != Stream::State::kOpening || !stream.opening_->done()) return;
  if (!stream.opening_->status().ok())
    return Fail(stream, stream.opening_->status(), Stream::State::kNew);
  stream.file_ = stream.opening_->file;
  stream.prefetcher_ = std::make_shared<Prefetcher>(stream.file_, latency_);
  if (stream.request_.is_sampled) stream.sampler_ = std::make_shared<Sampler>(stream.file_->size());
  const uint64_t typical = typical_file_bytes_;
  typical_file_bytes_ =
      typical == 0 ? stream.file_->size() : (3 * typical + stream.file_->size()) / 4;
  stream.state_ = Stream::State::kDetecting;
}

// Gives the bytes that should be in flight to the streams that need them first.
void ReadAhead::FetchAhead() {
  const uint64_t ahead = latency_->slow() ? latency_->bytes_ahead() : 0;
  uint64_t left = ahead;
  for (const StreamRef& stream : streams_) {
    if (!stream->prefetcher_) continue;
    if (stream->state_ == Stream::State::kOpen && stream->compression_ == Compression::kNone) {
      stream->prefetcher_->SkipTo(stream->delivered_end_);
    }
    left -= std::min(left, stream->prefetcher_->held());
  }
  Account();
  while (left > 0 && !quota_->Admits(left)) left /= 2;
  for (size_t i = 0; i < streams_.size() && left > 0; ++i) {
    Stream& stream = *streams_[i];
    if (stream.state_ == Stream::State::kOpening && i >= options_.active_files - 1) break;
    const bool starts_here =
        stream.state_ == Stream::State::kDetecting && stream.request_.range.begin == 0;
    if (!(stream.state_ == Stream::State::kOpen || starts_here) || !stream.error_.ok()) continue;
    // One core inflates only so much, and the files behind this one have cores to feed too.
    constexpr size_t kInflatedAtOnce = 4;
    const size_t sharers =
        std::max(active(), stream.compression_ == Compression::kNone ? 1 : kInflatedAtOnce);
    if (!stream.prefetcher_->FetchAhead(ahead / sharers, &left)) break;
  }
  if (ahead > 0) Account();
}

void ReadAhead::Account() {
  uint64_t held = queued_bytes_ = 0;
  for (const StreamRef& stream : streams_) {
    held += stream->held();
    queued_bytes_ += stream->queued_bytes_;
  }
  quota_->Hold(held);
}

// What is needed last goes first.
void ReadAhead::GiveBack() {
  for (size_t i = streams_.size(); i-- > 0;) {
    Account();
    if (quota_->held() <= MemoryQuota::share()) return;
    Stream& stream = *streams_[i];
    if (stream.prefetcher_) stream.prefetcher_->DropAhead();
    const bool is_idle = stream.state_ == Stream::State::kOpen && stream.error_.ok() &&
                         std::none_of(stream.pieces_.begin(), stream.pieces_.end(),
                                      [](const auto& piece) { return piece->busy; });
    if (i < active() || !is_idle || stream.delivered_end_ != stream.request_.range.begin) continue;
    stream.pieces_.clear();
    stream.queued_bytes_ = 0;
    stream.prefetcher_ = std::make_shared<Prefetcher>(stream.file_, latency_);
    stream.state_ = Stream::State::kDetecting;
  }
  if (quota_) Account();
}

bool ReadAhead::WorkOn(StreamRef stream, bool active, Workers::Lock& lock) {
  if (!stream->error_.ok() || IsInFlight(stream->awaited_)) return false;
  stream->awaited_ = nullptr;
  // A file's first bytes come with its first fetch, which waits for its turn.
  const bool may_fetch = active || !latency_->slow();
  if (stream->state_ == Stream::State::kDetecting && !stream->busy_ &&
      (may_fetch || stream->prefetcher_->held() > 0)) {
    Detect(*stream, lock);
    return true;
  }
  if (stream->state_ != Stream::State::kOpen) return false;

  const bool is_due = stream.get() == wanted_ && !stream->pieces_.empty() &&
                      stream->pieces_.front()->chunks.empty();
  const bool may_go_ahead = MayScanAhead(*stream, active);
  for (const std::shared_ptr<Piece>& piece : stream->pieces_) {
    if (!may_go_ahead && !(is_due && piece == stream->pieces_.front())) return false;
    if (piece->busy || piece->done || !piece->error.ok()) continue;
    Scan(*stream, piece, lock);
    return true;
  }
  if (!may_go_ahead || !active || (IsSequential(*stream) && !stream->pieces_.empty()) ||
      stream->pieces_.size() >= depth() ||
      std::max(stream->planned_end_, stream->delivered_end_) >= stream->planning_end()) {
    return false;
  }
  PlanPiece(*stream);
  Scan(*stream, stream->pieces_.back(), lock);
  return true;
}

// How many pieces of one file keep the threads busy.
size_t ReadAhead::depth() const {
  return std::max<size_t>(
      2, (2 * std::min(options_.threads, ThreadLimit() - 1) + 4) / options_.active_files);
}

bool ReadAhead::MayScanAhead(const Stream& stream, bool active) {
  const size_t block = block_bytes(), readers = MemoryQuota::readers();
  const bool plain = stream.compression_ == Compression::kNone;
  const bool has_room = queued_bytes_ + block <= kScanAheadBytes / readers;
  bool wanted = false;
  if (active) {
    const uint64_t most =
        plain || stream.splits_ ? depth() * PieceBytes(stream) : kInflateAheadBlocks * block;
    wanted = stream.queued_bytes_ < most && (readers == 1 || has_room);
  } else if (plain) {
    wanted = stream.queued_bytes_ == 0 && !IsSequential(stream) && has_room;
  }
  if (!plain && streams_.size() > options_.active_files)
    wanted |= queued_bytes_ + block <= kInflateAheadBytes / readers;
  return wanted && quota_->Admits(block);
}

void ReadAhead::Detect(Stream& stream, Workers::Lock& lock) {
  stream.busy_ = true;
  Compression compression = Compression::kNone;
  Status status = workers_.Unlocked(lock, [&]() -> Status {
    char head[kHeadBytes];
    size_t size = 0;
    DATAOPS_RETURN_IF_ERROR(
        stream.prefetcher_->Read(0, std::min(sizeof head, stream.file_->size()), head, &size));
    return DetectCompression(stream.request_.path, {head, size}, options_.compression,
                             &compression);
  });
  stream.busy_ = false;
  if (status.pending()) return AwaitPrefetcher(stream);
  if (!status.ok()) return Fail(stream, std::move(status), Stream::State::kDetecting);
  stream.compression_ = compression;
  stream.delivered_end_ = stream.planned_end_ = stream.request_.range.begin;
  const ScanRange& requested = stream.request_.range;
  const ScanSplitsRef& splits = stream.opening_->splits;
  const bool is_split = splits && compression != Compression::kNone &&
                        requested.start == ScanRange::Start::kSlot &&
                        requested.begin < splits->list.back().begin;
  stream.splits_ = is_split ? splits : nullptr;
  PlanPiece(stream);
  if (!is_split) {
    stream.pieces_.back()->range.start = requested.start;
    stream.pieces_.back()->range.from = requested.from;
    if (requested.from) stream.prefetcher_->SkipTo(requested.from->file_offset);
  }
  stream.state_ = Stream::State::kOpen;
}

uint64_t ReadAhead::PieceBytes(const Stream& stream) const {
  if (stream.splits_) return stream.planning_end() / (stream.splits_->list.size() - 1);
  return std::max<uint64_t>(
      block_bytes(), std::min(kLongestPiece, kRecordsPerPiece * stream.typical_record_bytes_));
}

void ReadAhead::PlanPiece(Stream& stream) {
  if (stream.splits_) return PlanSplitPiece(stream, IsSequential(stream) && stream.pieces_.empty());
  ScanRange& range = stream.pieces_.emplace_back(std::make_shared<Piece>())->range;
  range.begin = std::max(stream.planned_end_, stream.delivered_end_);
  if (range.begin > stream.delivered_end_ || stream.pieces_.size() > 1)
    range.start = ScanRange::Start::kGuess;
  if (stream.compression_ != Compression::kNone) return;
  const bool is_long = IsSequential(stream) && range.start != ScanRange::Start::kGuess;
  stream.planned_end_ = range.limit =
      range.begin + std::max(PieceBytes(stream), is_long ? kLongestPiece : 0);
}

// The last piece takes all the rest of the file.
void ReadAhead::PlanSplitPiece(Stream& stream, bool is_last) {
  const std::vector<ScanSplits::Split>& list = stream.splits_->list;
  const uint64_t begin = std::max(stream.planned_end_, stream.delivered_end_);
  const auto next =
      std::partition_point(list.begin(), list.end(),
                           [&](const ScanSplits::Split& split) { return split.begin <= begin; });
  const auto piece = std::make_shared<Piece>();
  piece->splits = stream.splits_;
  piece->range.begin = begin;
  piece->range.from = {stream.splits_, &next[-1].point};
  stream.pieces_.push_back(piece);
  if (is_last) {
    stream.prefetcher_->SkipTo(piece->range.from->file_offset);
    stream.splits_ = nullptr;
    return;
  }
  piece->range.start = ScanRange::Start::kIndexed;
  piece->range.to = {stream.splits_, &next->point};
  stream.planned_end_ = piece->range.limit = next->begin;
}

void ReadAhead::Scan(Stream& stream, std::shared_ptr<Piece> piece, Workers::Lock& lock) {
  piece->busy = true;
  Chunk chunk;
  bool done = true;
  ScanOptions options = options_.scan;
  options.block_bytes = block_bytes();
  Status status = workers_.Unlocked(lock, [&]() -> Status {
    if (!piece->scanner) {
      ScanRange range = piece->range;
      if (piece->splits) range.from = piece->splits->with_window(*range.from);
      // The last piece can start with the file instead, which is slow but happens once.
      if (piece->splits && !range.from && piece->guessed()) return {};
      piece->scanner.emplace(stream.file_, ReaderFor(stream, piece->guessed()), stream.compression_,
                             options, range);
    }
    const Status scanned = piece->scanner->Next(&chunk);
    // What a guess could not read is left to the piece that takes its place.
    done = piece->scanner->done() || (piece->guessed() && !scanned.ok());
    if (done) piece->scanner.reset();
    return scanned;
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
    done |= !status.ok();
  }
  piece->done = done;
  if (piece->guessed()) return;
  if (status.pending()) return AwaitPrefetcher(stream);
  piece->error = std::move(status);
}

void ReadAhead::AwaitPrefetcher(Stream& stream) {
  stream.awaited_ = stream.prefetcher_->awaited();
  workers_.WakeAfter(*stream.awaited_);
}

// A guess takes only what is at hand, so the feed has one reader at a time.
ReadBytes ReadAhead::ReaderFor(const Stream& stream, bool guessed) const {
  return [&stream, &latency = *latency_, guessed](uint64_t offset, size_t size, char* out,
                                                  size_t* read) {
    Status status;
    if (guessed) {
      ReadRequest request{offset, size, out};
      stream.file_->ReadCached(&request, 1, latency);
      if ((*read = request.read) < size) status = Pending();
    } else {
      status = stream.prefetcher_->Read(offset, size, out, read);
    }
    if (stream.sampler_) stream.sampler_->Offer(offset, {out, *read});
    return status;
  };
}

}  // namespace dataops
