// Scans files on several threads and delivers each file's chunks in order.
//
// A plain file is cut into pieces that are scanned at the same time, each from the first header
// found in it. A piece is used only if it starts exactly where the previous one ended, and is
// scanned again from there otherwise, so the result is always that of one sequential scan.
// A compressed file is one piece; spare threads inflate the files that come next.
#ifndef CC_CORE_FORMAT_READ_AHEAD_H_
#define CC_CORE_FORMAT_READ_AHEAD_H_

#include <deque>
#include <memory>
#include <optional>

#include "cc/core/base/workers.h"
#include "cc/core/format/scanner.h"
#include "cc/core/io/fingerprint.h"

namespace dataops {

struct ReadOptions {
  std::optional<Compression> compression;  // Unset: found for each file.
  ScanOptions scan;
  size_t active_files = 1;  // How many files the consumer reads in turn.
  size_t threads = 1;       // Besides the consumer's.
};

struct FileRequest {
  std::string path;
  ScanRange range;                      // Its limit is ignored.
  std::optional<Fingerprint> expected;  // If set, another file under this path is refused.
};

class ReadAhead {
 private:
  struct Piece;

 public:
  class Stream {
   public:
    // Valid once Next has given a chunk.
    const FileRef& file() const { return file_; }
    Compression compression() const { return compression_; }

   private:
    friend class ReadAhead;
    enum class State { kNew, kOpening, kOpen, kClosed };

    FileRequest request_;
    State state_ = State::kNew;
    Status error_;  // Why it is closed.
    FileRef file_;
    Compression compression_ = Compression::kNone;
    std::deque<std::shared_ptr<Piece>> pieces_;
    uint64_t delivered_end_ = 0;
    uint64_t planned_end_ = 0;  // The next piece begins here.
    uint64_t queued_bytes_ = 0;
    uint64_t typical_record_bytes_ = 0;
  };
  using StreamRef = std::shared_ptr<Stream>;

  ReadAhead(const FileSystem& files, const ReadOptions& options);

  // The oldest `active_files` streams are being read, and the others come next, in order.
  StreamRef Add(FileRequest request);
  void Remove(const StreamRef& stream);
  // Starts a plain file again at the slot at `offset`, keeping its place among the streams.
  StreamRef Reposition(const StreamRef& stream, uint64_t offset);
  // The next chunk with slots; one without marks the end, which also follows any error but
  // kCancelled.
  Status Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk);

 private:
  struct Piece {
    ScanRange range;
    std::optional<Scanner> scanner;
    std::deque<Chunk> chunks;
    Status error;
    bool busy = false;
    bool done = false;
  };

  bool IsReady(Stream& stream);
  bool DoTask(Workers::Lock& lock);
  bool WorkOn(StreamRef stream, bool active, Workers::Lock& lock);
  void Open(Stream& stream, Workers::Lock& lock);
  void Scan(Stream& stream, std::shared_ptr<Piece> piece, Workers::Lock& lock);
  void PlanPiece(Stream& stream);

  const FileSystem& files_;
  const ReadOptions options_;
  // Guarded by the workers' lock, like the inside of streams and pieces.
  std::deque<StreamRef> streams_;
  const Stream* awaited_ = nullptr;
  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_READ_AHEAD_H_
