#include "cc/core/format/file_scan.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/memory_quota.h"

namespace dataops {

namespace {

constexpr uint64_t kBlocksInUseBytes = 16 << 20;  // For all readers of the process together.
constexpr size_t kSmallestSharedBlock = 128 << 10;
// The record that straddles two pieces is read twice, so a piece should hold many.
constexpr uint64_t kRecordsPerPiece = 8;
constexpr uint64_t kLongestPiece = 16 << 20;

uint64_t BytesOf(const Chunk& chunk) {
  const uint64_t end = chunk.damage ? chunk.damage->begin : chunk.end;
  return end - chunk.begin + chunk.records.capacity() * sizeof(std::string_view) + sizeof chunk;
}

}  // namespace

size_t ReadOptions::block_bytes() const {
  if (!shares_blocks) return scan.block_bytes;
  const uint64_t each =
      std::min(kBlocksInUseBytes / MemoryQuota::readers(), MemoryQuota::share() / 4);
  return std::min(std::max<uint64_t>(each, kSmallestSharedBlock), scan.block_bytes);
}

bool FileScan::Open(const FileSystemRef& files, Workers& workers) {
  if (state_ == State::kNew && error_.ok()) {
    opening_ = std::make_shared<Opening>();
    RunAsync(opening_, [files, latency = latency_, request = request_, &opened = *opening_] {
      DATAOPS_RETURN_IF_ERROR(files->OpenTimed(request.path, *latency, &opened.file));
      if (request.check) DATAOPS_RETURN_IF_ERROR(request.check(*opened.file, *latency));
      if (request.find_splits && !latency->slow())
        opened.splits = request.find_splits(*opened.file);
      return Status();
    });
    workers.WakeAfter(*opening_);
    state_ = State::kOpening;
  }
  if (state_ != State::kOpening || !opening_->done()) return false;
  if (!opening_->status().ok()) {
    Fail(opening_->status(), State::kNew);
    return false;
  }
  file_ = opening_->file;
  prefetcher_ = std::make_shared<Prefetcher>(file_, latency_);
  if (request_.is_sampled) sampler_ = std::make_shared<Sampler>(file_->size());
  state_ = State::kDetecting;
  return true;
}

void FileScan::Detect(Workers& workers, Workers::Lock& lock) {
  busy_ = true;
  Compression compression = Compression::kNone;
  Status status = workers.Unlocked(lock, [&]() -> Status {
    char head[kHeadBytes];
    size_t size = 0;
    DATAOPS_RETURN_IF_ERROR(
        prefetcher_->Read(0, std::min(sizeof head, file_->size()), head, &size));
    return DetectCompression(request_.path, {head, size}, options_.compression, &compression);
  });
  busy_ = false;
  if (status.pending()) return AwaitPrefetcher(workers);
  if (!status.ok()) return Fail(std::move(status), State::kDetecting);
  compression_ = compression;
  const ScanRange& requested = request_.range;
  delivered_end_ = planned_end_ = requested.begin;
  const ScanSplitsRef& splits = opening_->splits;
  const bool is_split = splits && compression != Compression::kNone &&
                        requested.start == ScanRange::Start::kSlot &&
                        requested.begin < splits->list.back().begin;
  splits_ = is_split ? splits : nullptr;
  PlanPiece();
  if (!is_split) {
    pieces_.back()->range.start = requested.start;
    pieces_.back()->range.from = requested.from;
    if (requested.from) prefetcher_->SkipTo(requested.from->file_offset);
  }
  state_ = State::kOpen;
}

uint64_t FileScan::planning_end() const {
  if (compression_ == Compression::kNone) return file_->size();
  return splits_ ? splits_->list.back().begin : 0;
}

uint64_t FileScan::piece_bytes() const {
  if (splits_) return planning_end() / (splits_->list.size() - 1);
  return std::max<uint64_t>(options_.block_bytes(),
                            std::min(kLongestPiece, kRecordsPerPiece * typical_record_bytes_));
}

void FileScan::PlanPiece() {
  if (splits_) return PlanSplitPiece(is_sequential() && pieces_.empty());
  ScanRange& range = pieces_.emplace_back(std::make_shared<Piece>())->range;
  range.begin = std::max(planned_end_, delivered_end_);
  if (range.begin > delivered_end_ || pieces_.size() > 1) range.start = ScanRange::Start::kGuess;
  if (compression_ != Compression::kNone) return;
  const bool is_long = is_sequential() && range.start != ScanRange::Start::kGuess;
  planned_end_ = range.limit = range.begin + std::max(piece_bytes(), is_long ? kLongestPiece : 0);
}

// The last piece takes all the rest of the file.
void FileScan::PlanSplitPiece(bool is_last) {
  const std::vector<ScanSplits::Split>& list = splits_->list;
  const uint64_t begin = std::max(planned_end_, delivered_end_);
  const auto next =
      std::partition_point(list.begin(), list.end(),
                           [&](const ScanSplits::Split& split) { return split.begin <= begin; });
  const auto piece = std::make_shared<Piece>();
  piece->splits = splits_;
  piece->range.begin = begin;
  piece->range.from = {splits_, &next[-1].point};
  pieces_.push_back(piece);
  if (is_last) {
    prefetcher_->SkipTo(piece->range.from->file_offset);
    splits_ = nullptr;
    return;
  }
  piece->range.start = ScanRange::Start::kIndexed;
  piece->range.to = {splits_, &next->point};
  planned_end_ = piece->range.limit = next->begin;
}

void FileScan::Scan(PieceRef piece, Workers& workers, Workers::Lock& lock) {
  piece->busy = true;
  const bool is_speculative = piece->is_speculative();
  Chunk chunk;
  bool done = true;
  ScanOptions options = options_.scan;
  options.block_bytes = options_.block_bytes();
  Status status = workers.Unlocked(lock, [&]() -> Status {
    if (!piece->scanner) {
      ScanRange range = piece->range;
      if (piece->splits) range.from = piece->splits->with_window(*range.from);
      // The last piece can start with the file instead, which is slow but happens once.
      if (piece->splits && !range.from && is_speculative) return {};
      piece->scanner.emplace(file_, ReaderFor(is_speculative), compression_, options, range);
    }
    const Status scanned = piece->scanner->Next(&chunk);
    // What a speculative piece could not read is left to the piece that replaces it.
    done = piece->scanner->done() || (is_speculative && !scanned.ok());
    if (done) piece->scanner.reset();
    return scanned;
  });
  piece->busy = false;
  if (piece->done) return;  // It was discarded meanwhile.
  const uint64_t next_bytes = piece->scanner ? piece->scanner->next_record_bytes() : 0;
  piece->large_record_bytes = next_bytes > options.block_bytes ? next_bytes : 0;
  piece->has_begun_large_record &= piece->large_record_bytes > 0 && chunk.slots() == 0;
  piece->decoder_bytes = piece->scanner ? piece->scanner->decoder_bytes() : 0;
  if (status.ok() && chunk.slots() > 0) {
    if (!chunk.records.empty() && !chunk.damage) {
      typical_record_bytes_ = (chunk.end - chunk.begin) / chunk.records.size();
    }
    status = CatchOutOfMemory([&] {
      queued_bytes_ += BytesOf(piece->chunks.emplace_back(std::move(chunk)));
      return Status();
    });
    done |= !status.ok();
  }
  piece->done = done;
  if (is_speculative) return;
  if (status.pending()) return AwaitPrefetcher(workers);
  piece->error = std::move(status);
}

// On the way, it brings the piece that continues the delivered slots to the front.
bool FileScan::IsReady() {
  while (state_ == State::kOpen && error_.ok()) {
    const uint64_t position = delivered_end_;
    if (pieces_.empty()) {
      if (position >= planning_end()) {
        state_ = State::kClosed;
        break;
      }
      planned_end_ = position;
      PlanPiece();
    }
    Piece& piece = *pieces_.front();
    const bool is_speculative = piece.is_speculative();
    if (!piece.chunks.empty() && (!is_speculative || piece.chunks.front().begin == position))
      return true;
    if (!piece.error.ok()) {
      Fail(std::exchange(piece.error, {}), piece.done ? State::kClosed : State::kOpen);
      break;
    }
    const uint64_t limit = piece.range.limit;
    if (!piece.done && piece.chunks.empty() && !(is_speculative && position >= limit)) return false;
    Discard(piece);
    pieces_.pop_front();
    if (!is_speculative || position >= limit) continue;
    if (splits_) {
      for (; !pieces_.empty(); pieces_.pop_back()) Discard(*pieces_.back());
      planned_end_ = position;
      PlanSplitPiece(/*is_last=*/true);
    } else {
      pieces_.push_front(std::make_shared<Piece>());
      pieces_.front()->range = {position, limit};
    }
  }
  return state_ == State::kClosed || !error_.ok();
}

Status FileScan::Take(Chunk* chunk) {
  if (!error_.ok() || state_ == State::kClosed) return std::exchange(error_, {});
  std::deque<Chunk>& chunks = pieces_.front()->chunks;
  *chunk = std::move(chunks.front());
  chunks.pop_front();
  queued_bytes_ -= BytesOf(*chunk);
  delivered_end_ = chunk->end;
  IsReady();  // Retires a finished piece, which makes room for another.
  return {};
}

bool FileScan::DropLast(bool active) {
  if (prefetcher_ && prefetcher_->DropLast()) return true;
  if (state_ != State::kOpen || !error_.ok() || pieces_.empty()) return false;
  Piece& last = *pieces_.back();
  if (pieces_.size() > 1) {
    planned_end_ = last.range.begin;
  } else if (!active && !last.busy && delivered_end_ == request_.range.begin) {
    prefetcher_ = std::make_shared<Prefetcher>(file_, latency_);
    state_ = State::kDetecting;
  } else {
    return false;
  }
  Discard(last);
  pieces_.pop_back();
  return true;
}

void FileScan::Fail(Status error, State retry_from) {
  state_ = IsTransient(error) ? retry_from : State::kClosed;
  error_ = std::move(error);
}

void FileScan::Discard(Piece& piece) {
  for (const Chunk& unused : piece.chunks) queued_bytes_ -= BytesOf(unused);
  piece.done = true;
}

void FileScan::AwaitPrefetcher(Workers& workers) {
  awaited_ = prefetcher_->awaited();
  workers.WakeAfter(*awaited_);
}

// A speculative piece takes only what is cached, so the prefetcher has one reader at a time.
ReadBytes FileScan::ReaderFor(bool is_speculative) const {
  return [this, is_speculative](uint64_t offset, size_t size, char* out, size_t* read) {
    Status status;
    if (is_speculative) {
      ReadRequest request{offset, size, out};
      file_->ReadCached(&request, 1, *latency_);
      if ((*read = request.read) < size) status = Pending();
    } else {
      status = prefetcher_->Read(offset, size, out, read);
    }
    if (sampler_) sampler_->Offer(offset, {out, *read});
    return status;
  };
}

}  // namespace dataops
