// Scans a queue of files on several threads, ahead of one consumer, and delivers each file's chunks
// in order. RecordReader, indexing and the command line read files through it.
//
// The oldest files of the queue are active: the consumer is reading them. Those behind are opened
// early, prefetched while storage is slow, and decompressed by threads that have nothing else to
// do. This class says which step of which FileScan is next, and ReadAheadScheduler runs it.
#ifndef CC_CORE_FORMAT_READ_AHEAD_H_
#define CC_CORE_FORMAT_READ_AHEAD_H_

#include <deque>
#include <memory>

#include "cc/core/base/read_ahead_scheduler.h"
#include "cc/core/format/file_scan.h"

namespace dataops {

class ReadAhead final : private ReadAheadScheduler::Reader {
 public:
  using Stream = FileScan;
  using StreamRef = std::shared_ptr<Stream>;

  ReadAhead(FileSystemRef files, const ReadOptions& options)
      : files_(std::move(files)), options_(options), scheduler_(*this, options.threads) {}

  Status CheckProcess() const { return scheduler_.CheckProcess(); }
  // How many streams are worth adding beyond the active ones.
  size_t files_ahead() const;

  // The oldest `active_files` streams are being read, and the others come next, in order.
  StreamRef Add(FileRequest request);
  void Remove(const StreamRef& stream);
  // Starts a file again at the slot at `offset`, keeping its position in the queue.
  StreamRef Reposition(const StreamRef& stream, uint64_t offset, RestartPointRef from = nullptr);

  // The next chunk with slots; one without marks the end. After a transient error, the next call
  // tries again. After any other but kCancelled, the end follows.
  Status Next(Stream& stream, const Cancelled& cancelled, Chunk* chunk);
  bool IsClosed(const Stream& stream);
  // Like Next, for whichever active stream is ready first. There must be one.
  Status NextOfAny(const Cancelled& cancelled, StreamRef* stream, Chunk* chunk);

 private:
  bool PlanTasks() override;
  Status RunTask(Workers::Lock& lock, const Cancelled&, bool* worked) override;
  uint64_t CountHeld() override;
  bool DropLast() override;

  Status Take(Stream& stream, Chunk* chunk);
  void Prefetch();
  bool WorkOn(StreamRef stream, bool active, Workers::Lock& lock);
  bool MayScanAhead(const Stream& stream, bool active);
  // Whether the consumer is waiting for this piece's next chunk.
  bool IsAwaited(const Stream& stream, const Stream::Piece& piece) const;

  size_t active() const { return std::min(options_.active_files, streams_.size()); }
  size_t pieces_per_file() const;

  const FileSystemRef files_;
  const ReadOptions options_;
  const LatencyEstimatorRef latency_ = std::make_shared<LatencyEstimator>();
  std::atomic<uint64_t> typical_file_bytes_ = 0;
  // Guarded by the scheduler's lock.
  std::deque<StreamRef> streams_;
  uint64_t queued_bytes_ = 0;       // Of all streams, as of the last CountHeld.
  const Stream* wanted_ = nullptr;  // The consumer is waiting for it.
  ReadAheadScheduler scheduler_;
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_READ_AHEAD_H_
