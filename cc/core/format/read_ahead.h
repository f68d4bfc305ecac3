// Scans files on several threads and delivers each file's chunks in order.
//
// While its bytes are at hand, a plain file is cut into pieces that are scanned at the same time,
// each from the first header found in it. A piece is used only if it starts exactly where the
// previous one ended, and is scanned again from there otherwise, so the result is always that of
// one sequential scan. While storage is slow, one piece follows another, and the file's Prefetcher
// fetches ahead of them. A compressed file is cut only at its ScanSplits, and its rest is one
// piece once anything has been irregular or slow. Spare threads inflate the files that come next.
#ifndef CC_CORE_FORMAT_READ_AHEAD_H_
#define CC_CORE_FORMAT_READ_AHEAD_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "cc/core/base/memory_quota.h"
#include "cc/core/base/workers.h"
#include "cc/core/format/scanner.h"
#include "cc/core/io/fingerprint.h"

namespace dataops {

struct ReadOptions {
  std::optional<Compression> compression;  // Unset: found for each file.
  ScanOptions scan;
  bool shares_blocks = false;  // Whether blocks get smaller as more files are being read.
  size_t active_files = 1;     // How many files the consumer reads in turn.
  size_t threads = 1;          // At most, besides the consumer's.
};

struct FileRequest {
  std::string path;
  ScanRange range = {};  // Its limit is ignored.
  // Optional. It may refuse the opened file. It runs aside, so it must own all that it uses.
  std::function<Status(const File&, const LatencyEstimator&)> check = nullptr;
  bool is_sampled = false;
  // Optional, for a compressed file. It runs aside too, and may give null.
  std::function<ScanSplitsRef(const File&)> find_splits = nullptr;
};

class ReadAhead {
 private:
  struct Opening;
  struct Piece;

 public:
  class Stream {
   public:
    // Valid once Next has given a chunk, or the end with no error.
    const FileRef& file() const { return file_; }
    Compression compression() const { return compression_; }
    const std::shared_ptr<Sampler>& sampler() const { return sampler_; }  // If it was asked for.

   private:
    friend class ReadAhead;
    enum class State { kNew, kOpening, kDetecting, kOpen, kClosed };

    uint64_t held() const { return queued_bytes_ + (prefetcher_ ? prefetcher_->held() : 0); }
    // Where pieces must be planned up to. The one piece of a compressed file needs no successor.
    uint64_t planning_end() const {
      if (compression_ == Compression::kNone) return file_->size();
      return splits_ ? splits_->list.back().begin : 0;
    }

    FileRequest request_;
    State state_ = State::kNew;
    Status error_;       // Next reports it, and nothing is read until then.
    bool busy_ = false;  // With detecting.
    std::shared_ptr<Opening> opening_;
    OperationRef awaited_;
    FileRef file_;
    std::shared_ptr<Prefetcher> prefetcher_;
    std::shared_ptr<Sampler> sampler_;
    Compression compression_ = Compression::kNone;
    ScanSplitsRef splits_;
    std::deque<std::shared_ptr<Piece>> pieces_;
    uint64_t delivered_end_ = 0;
    uint64_t planned_end_ = 0;  // The next piece begins here.
    uint64_t queued_bytes_ = 0;
    uint64_t typical_record_bytes_ = 0;
  };
  using StreamRef = std::shared_ptr<Stream>;

  ReadAhead(FileSystemRef files, const ReadOptions& options);

  Status CheckProcess() const { return workers_.CheckProcess(); }
  // How many streams are worth adding beyond the active ones.
  size_t files_ahead() const;

  // The oldest `active_files` streams are being read, and the others come next, in order.
  StreamRef Add(FileRequest request);
  void Remove(const StreamRef& stream);
  // Starts a file again at the slot at `offset`, keeping its place among the streams.
  StreamRef Reposition(const StreamRef& stream, uint64_t offset, RestartPointRef from = nullptr);

  // The next chunk with slots; one without marks the end. After an error that may pass, the next
  // call tries again. After any other but kCancelled, the end follows.
  Status Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk);
  bool IsClosed(const Stream& stream);
  // Like Next, for whichever active stream is ready first. There must be one.
  Status NextOfAny(const Cancelled& cancelled, StreamRef* stream, Chunk* chunk);

 private:
  struct Opening : Operation {
    FileRef file;
    ScanSplitsRef splits;
  };

  struct Piece {
    ScanRange range;
    ScanSplitsRef splits;  // If set, range.from still lacks its window.
    std::optional<Scanner> scanner;
    std::deque<Chunk> chunks;
    Status error;
    bool busy = false;
    bool done = false;

    bool guessed() const { return range.is_speculative(); }
  };

  Status Take(Stream& stream, Chunk* chunk);
  bool IsReady(Stream& stream);
  void Fail(Stream& stream, Status error, Stream::State retry_from);

  bool DoTask(Workers::Lock& lock);
  void Open(Stream& stream);
  void FetchAhead();
  void Account();
  void GiveBack();
  bool WorkOn(StreamRef stream, bool active, Workers::Lock& lock);
  bool MayScanAhead(const Stream& stream, bool active);
  void Detect(Stream& stream, Workers::Lock& lock);
  void PlanPiece(Stream& stream);
  void PlanSplitPiece(Stream& stream, bool is_last);
  void Scan(Stream& stream, std::shared_ptr<Piece> piece, Workers::Lock& lock);
  void AwaitPrefetcher(Stream& stream);
  ReadBytes ReaderFor(const Stream& stream, bool guessed) const;

  size_t active() const { return std::min(options_.active_files, streams_.size()); }
  size_t depth() const;
  size_t block_bytes() const;
  uint64_t PieceBytes(const Stream& stream) const;
  bool IsSequential(const Stream& stream) const {
    return latency_->slow() || stream.prefetcher_->held() > 0;
  }

  const FileSystemRef files_;
  const ReadOptions options_;
  const LatencyEstimatorRef latency_ = std::make_shared<LatencyEstimator>();
  std::atomic<uint64_t> typical_file_bytes_ = 0;
  // Guarded by the workers' lock, like the inside of streams and pieces.
  std::deque<StreamRef> streams_;
  std::optional<MemoryQuota> quota_;  // While there are streams.
  uint64_t queued_bytes_ = 0;         // Of all streams, as of the last Account.
  const Stream* wanted_ = nullptr;    // By the consumer, now.
  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_READ_AHEAD_H_
