// Fetches a file's bytes ahead of one reader that mostly goes forwards: a Scanner of ReadAhead, or
// a StreamCursor.
#ifndef CC_CORE_IO_PREFETCHER_H_
#define CC_CORE_IO_PREFETCHER_H_

#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "cc/core/io/file.h"

namespace dataops {

// Like File::Read, but it may return Pending() after it has read a part.
using ReadBytes = std::function<Status(uint64_t offset, size_t size, char* out, size_t* read)>;

// Cached bytes go straight to the reader. Others pass through the prefetcher's own blocks: that
// copy brings them into the CPU's cache for their checksums, and lets reads ignore where records
// end. Only one thread may be in Read, while any may call the rest.
class Prefetcher {
 public:
  static constexpr size_t kSmallestFetch = 128 << 10;

  Prefetcher(FileRef file, LatencyEstimatorRef latency)
      : file_(std::move(file)), latency_(std::move(latency)) {}

  // A ReadBytes. It reports a failed fetch once, and then fetches again.
  Status Read(uint64_t offset, size_t size, char* out, size_t* read);
  // What Read returned Pending() for.
  OperationRef awaited() const;

  // Starts fetches until it holds about `most` bytes, and takes them out of `budget`. Returns false
  // if that was too small. It fetches nothing from `limit` on.
  bool FetchAhead(uint64_t most, uint64_t* budget, uint64_t limit = ~uint64_t{0});
  // The bytes before `offset` are not wanted.
  void SkipTo(uint64_t offset);
  // Drops the fetch that is furthest ahead. Returns false if there is none, or Read awaits it.
  bool DropLast();
  uint64_t held() const { return held_; }

 private:
  using Fetches = std::deque<RangeReadRef>;

  bool SeemsCached(uint64_t limit) const;
  Fetches::iterator Fetch(Fetches::iterator before, uint64_t offset, size_t size);
  Fetches::iterator FirstEndingAfter(uint64_t offset);
  void Drop(Fetches::iterator begin, Fetches::iterator end);

  const FileRef file_;
  const LatencyEstimatorRef latency_;
  mutable std::mutex mutex_;
  Fetches fetches_;        // By offset.
  uint64_t position_ = 0;  // Of the reader.
  RangeReadRef awaited_;
  std::optional<bool> seems_cached_;  // False from the first fetch on.
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_IO_PREFETCHER_H_
