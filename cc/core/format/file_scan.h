// One file's part of a ReadAhead: opens the file, divides it into pieces that threads scan at the
// same time, and puts their chunks back in order. ReadAhead decides when each step runs.
//
// Where a record starts is known only from the record before it. So while a plain file is cached,
// every piece but the first is speculative: it begins at the first intact header in its range. With
// pieces of 100 bytes and records at 0, 70, 130 and 210, piece [0, 100) gives two records and ends
// at 130. Piece [100, 200) is used if it began at 130 too. If it took some payload for a header at
// 110, it is scanned again from 130. The result is always that of one sequential scan.
//
// While storage is slow, one piece follows another, and a Prefetcher fetches ahead of them. A
// compressed file is divided only at its ScanSplits, and its rest is one piece
// once anything has been irregular or slow.
#ifndef CC_CORE_FORMAT_FILE_SCAN_H_
#define CC_CORE_FORMAT_FILE_SCAN_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "cc/core/base/workers.h"
#include "cc/core/format/scanner.h"
#include "cc/core/io/fingerprint.h"

namespace dataops {

struct ReadOptions {
  std::optional<Compression> compression;  // Unset: detected for each file.
  ScanOptions scan;
  bool shares_blocks = false;  // Whether blocks get smaller as more readers are open.
  size_t active_files = 1;     // How many files the consumer interleaves.
  size_t threads = 1;          // At most, besides the consumer's.

  size_t block_bytes() const;
};

struct FileRequest {
  std::string path;
  ScanRange range = {};  // Its limit is ignored.
  // Optional. It may refuse the opened file. It runs on an I/O thread, so it must own all it uses.
  std::function<Status(const File&, const LatencyEstimator&)> check = nullptr;
  bool is_sampled = false;
  // Optional, for a compressed file. It runs on an I/O thread too, and may give null.
  std::function<ScanSplitsRef(const File&)> find_splits = nullptr;
};

class FileScan {
 public:
  FileScan(FileRequest request, const ReadOptions& options, LatencyEstimatorRef latency)
      : request_(std::move(request)), options_(options), latency_(std::move(latency)) {}

  // Valid once ReadAhead has given a chunk, or the end with no error.
  const FileRef& file() const { return file_; }
  Compression compression() const { return compression_; }
  const std::shared_ptr<Sampler>& sampler() const { return sampler_; }  // If it was asked for.

 private:
  // All of the rest needs the lock of its workers.
  friend class ReadAhead;
  enum class State { kNew, kOpening, kDetecting, kOpen, kClosed };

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
    uint64_t decoder_bytes = 0;
    // The size of the record that it has come to, if that exceeds a block, and whether its reading
    // has been allowed to begin.
    uint64_t large_record_bytes = 0;
    bool has_begun_large_record = false;
    bool busy = false;
    bool done = false;

    bool is_speculative() const { return range.is_speculative(); }
  };
  using PieceRef = std::shared_ptr<Piece>;

  // Starts or finishes opening the file. Returns true when that has just succeeded.
  bool Open(const FileSystemRef& files, Workers& workers);
  // Reads the first bytes to find the compression, and plans the first piece.
  void Detect(Workers& workers, Workers::Lock& lock);
  void PlanPiece();
  void PlanSplitPiece(bool is_last);
  // Scans about one block.
  void Scan(PieceRef piece, Workers& workers, Workers::Lock& lock);
  // Whether Take has a chunk, an error or the end to give.
  bool IsReady();
  Status Take(Chunk* chunk);
  // Drops the last fetch or piece. A scan that is not `active` can start again from the beginning.
  bool DropLast(bool active);

  void Fail(Status error, State retry_from);
  void Discard(Piece& piece);
  void AwaitPrefetcher(Workers& workers);
  ReadBytes ReaderFor(bool is_speculative) const;

  uint64_t piece_bytes() const;
  // Where pieces must be planned up to. The one piece of a compressed file needs no successor.
  uint64_t planning_end() const;
  bool is_sequential() const { return latency_->slow() || prefetcher_->held() > 0; }

  const FileRequest request_;
  const ReadOptions options_;
  const LatencyEstimatorRef latency_;
  State state_ = State::kNew;
  Status error_;       // Take reports it, and nothing is read until then.
  bool busy_ = false;  // With Detect.
  std::shared_ptr<Opening> opening_;
  OperationRef awaited_;
  FileRef file_;
  std::shared_ptr<Prefetcher> prefetcher_;
  std::shared_ptr<Sampler> sampler_;
  Compression compression_ = Compression::kNone;
  ScanSplitsRef splits_;
  std::deque<PieceRef> pieces_;
  uint64_t delivered_end_ = 0;
  uint64_t planned_end_ = 0;   // The next piece begins here.
  uint64_t queued_bytes_ = 0;  // Of the pieces' chunks.
  uint64_t typical_record_bytes_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_FILE_SCAN_H_
