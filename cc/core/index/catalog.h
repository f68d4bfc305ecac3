// One reader's view of a dataset: it opens each file of a Manifest when that is first needed,
// checks that it is still the indexed file, and keeps it open with its index. An index that is
// missing or invalid is loaded again or rebuilt here. The Loader, RecordSource and a seeking
// RecordReader each own one, and their Gatherers ask it where slots lie. Thread-safe.
#ifndef CC_CORE_INDEX_CATALOG_H_
#define CC_CORE_INDEX_CATALOG_H_

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "cc/core/index/cursor_pool.h"
#include "cc/core/index/damage_causes.h"
#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"

namespace dataops {

class Catalog {
 public:
  // How often one read replaces an index that fails: the stored one may be invalid too.
  static constexpr int kMostReplacements = 2;

  // The opening of one file. It fails if the file is not the one in the manifest.
  struct Opening : Operation {
    FileRef file;
    IndexRef index;  // Null if none is stored.
  };
  using OpeningRef = std::shared_ptr<Opening>;

  Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest, IndexOptions options);

  const Manifest& manifest() const { return *manifest_; }
  uint64_t max_record_bytes() const { return store_->options().max_record_bytes; }
  const LatencyEstimatorRef& latency() const { return latency_; }
  CursorPool& cursors() { return cursors_; }
  DamageCauses& damage_causes() { return damage_causes_; }
  uint64_t held() const { return cursors_.held(); }  // Bytes of memory in idle cursors.

  // Starts to open the file, unless that is under way or has succeeded.
  OpeningRef Open(size_t file);
  // Forgets the file after a failed read, so that the next Open makes a new handle.
  void Close(size_t file);
  // Fails if any file has changed since it was indexed.
  Status CheckAll(const Cancelled& cancelled);

  // The last restart point of a compressed file at or before `offset`, both in uncompressed bytes.
  // It is 0 until the file is open.
  uint64_t RestartOffsetBefore(size_t file, uint64_t offset);
  // Null until the file has been opened. It never blocks.
  IndexRef KnownIndex(size_t file);

  // The calls below block if the file is not open yet, or if its index must be built.
  Status IndexOf(size_t file, const Cancelled& cancelled, IndexRef* index);
  // Replaces `index`, which is null or has proved invalid. It builds one only if the store has no
  // other, or readers that share a folder would keep replacing each other's.
  Status ReplaceIndex(size_t file, const Cancelled& cancelled, IndexRef* index);
  // Replaces an index that lacks restart points, if they are needed to get from the uncompressed
  // offset `from` to `to`.
  Status AddPointsIfNeeded(size_t file, uint64_t from, uint64_t to, const Cancelled& cancelled,
                           IndexRef* index);
  // The last restart point in (from, to], or null.
  Status FindPoint(size_t file, uint64_t from, uint64_t to, const Cancelled& cancelled,
                   RestartPointRef* point);
  // Finds the byte range of each of `slots`, which count from the start of `file`.
  Status Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                Extent* extents);
  // The slot of `file` that starts at the byte `offset`, or the number of slots if that is its end.
  Status SlotAt(size_t file, uint64_t offset, const Cancelled& cancelled, uint64_t* slot);

 private:
  struct Entry {
    OpeningRef opening;
    bool is_counted = false;  // Whether it is in `costly_`.
    IndexRef index;
    std::atomic<bool> tried_adding_points = false;
    std::timed_mutex loading;  // Keeps two threads from building one index.
  };

  void CollectOpened(size_t file);
  template <typename Use>
  Status WithIndex(size_t file, const Cancelled& cancelled, const Use& use);
  Status LoadOrBuildIndex(size_t file, const File& opened, const Cancelled& cancelled,
                          IndexRef* index) const;
  Status BuildIndex(size_t file, const Cancelled& cancelled, IndexRef* index) const;

  const std::shared_ptr<const Manifest> manifest_;
  const std::shared_ptr<const IndexStore> store_;
  const LatencyEstimatorRef latency_ = std::make_shared<LatencyEstimator>();

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<size_t> costly_;  // Open files that are costly to keep, oldest first.
  CursorPool cursors_;
  DamageCauses damage_causes_;
};

// For a mutex that is held during a scan.
Status LockUnlessCancelled(std::unique_lock<std::timed_mutex>& lock, const Cancelled& cancelled);

}  // namespace dataops

#endif  // CC_CORE_INDEX_CATALOG_H_
