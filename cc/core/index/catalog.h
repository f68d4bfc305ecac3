// One reader's view of a dataset: it opens each file of a Manifest when that is first needed,
// checks that it is still the indexed file, and keeps it open with its index. An index that is
// missing or invalid is loaded again or rebuilt here. If the tables of its indexes outgrow their
// budget, it forgets the least recently used files. The Loader, RecordSource and a seeking
// RecordReader each own one, and their Gatherers ask it where slots lie. Thread-safe.
#ifndef CC_CORE_INDEX_CATALOG_H_
#define CC_CORE_INDEX_CATALOG_H_

#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "cc/core/base/process.h"
#include "cc/core/index/cursor_pool.h"
#include "cc/core/index/damage_causes.h"
#include "cc/core/index/file_hints.h"
#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"

namespace dataops {

class Catalog;

// What a Catalog hands to the next one of the same manifest, so that a new epoch fetches no index
// again. It holds no descriptor.
struct KeptCatalog {
  struct Known {
    size_t file;
    uint64_t metadata_hash;
    IndexRef index;
    FileRef remote;  // Null unless it is remote, and cheap to keep.
  };

  // A forked child must not use it: its locks may have been held.
  const uint64_t generation = ForkGeneration();
  std::mutex mutex;
  Catalog* latest = nullptr;  // While it lives, it is asked in place of `files`.
  std::vector<Known> files;   // The least recently used first.
};

class Catalog {
 public:
  // How often one read replaces an index that fails: the stored one may be invalid too.
  static constexpr int kMostReplacements = 2;

  // The opening of one file. It fails if the file is not the one in the manifest.
  struct Opening : Operation {
    FileRef file;
    IndexRef index;             // Null if none is stored.
    bool is_inherited = false;  // From an earlier catalog, so the object may be another by now.
  };
  using OpeningRef = std::shared_ptr<Opening>;

  Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest, IndexOptions options);
  ~Catalog();

  const Manifest& manifest() const { return *manifest_; }
  const IndexStore& store() const { return *stores_.back(); }  // For the files with no hint.
  uint64_t max_record_bytes() const { return options_.max_record_bytes; }
  const LatencyEstimatorRef& latency() const { return latency_; }
  CursorPool& cursors() { return cursors_; }
  DamageCauses& damage_causes() { return damage_causes_; }
  uint64_t held() const { return cursors_.held(); }  // Bytes of memory in idle cursors.

  // Starts to open the file, unless that is under way or has succeeded.
  OpeningRef Open(size_t file);
  // Forgets the file after a failed read, so that the next Open makes a new handle.
  void Close(size_t file);
  // Fails if any file has changed since it was indexed. Those that a manifest file lists are left
  // until they are opened, since each of many ranks reads few of them.
  Status CheckAll(const Cancelled& cancelled);

  // The last restart point of a compressed file at or before `offset`, both in uncompressed bytes.
  // It is 0 until the file is open.
  uint64_t RestartOffsetBefore(size_t file, uint64_t offset);
  // Null until the file has been opened. It never blocks.
  IndexRef KnownIndex(size_t file);
  // Index::Prefetch, if the file's index is known and remote.
  void PrefetchPieces(size_t file, const uint64_t* slots, size_t count,
                      std::vector<OperationRef>* loads);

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
    bool is_collected = false;   // Whether CollectOpened has seen `opening` succeed.
    uint64_t metadata_hash = 0;  // Of the file that was opened last.
    IndexRef index;
    std::list<size_t>::iterator use;  // In `by_use_`, if it has an index.
    std::atomic<bool> tried_adding_points = false;
    std::timed_mutex loading;  // Keeps two threads from building one index.
  };

  const FileHints::Hint* HintOf(size_t file) const;  // Null if there is none.
  const std::shared_ptr<const IndexStore>& StoreOf(size_t file) const;
  bool MayUseKept() const { return options_.kept && options_.kept->generation == ForkGeneration(); }
  void TakeKept();
  std::vector<KeptCatalog::Known> KnownFiles();
  void CollectOpened(size_t file);
  void SetIndex(size_t file, IndexRef index);
  template <typename Use>
  Status WithIndex(size_t file, const Cancelled& cancelled, const Use& use);
  Status LoadOrBuildIndex(size_t file, const File& opened, const Cancelled& cancelled,
                          IndexRef* index) const;
  Status BuildIndex(size_t file, const Cancelled& cancelled, IndexRef* index) const;

  const std::shared_ptr<const Manifest> manifest_;
  const IndexOptions options_;
  std::vector<std::shared_ptr<const IndexStore>> stores_;  // The hints' folders, then its own.
  bool may_have_remote_index_ = false;
  const LatencyEstimatorRef latency_ = std::make_shared<LatencyEstimator>();

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<size_t> costly_;  // Open files that are costly to keep, oldest first.
  std::list<size_t> by_use_;   // The files that have an index, the least recently used first.
  uint64_t table_bytes_ = 0;   // Of their indexes.
  CursorPool cursors_;
  DamageCauses damage_causes_;
};

// For a mutex that is held during a scan.
Status LockUnlessCancelled(std::unique_lock<std::timed_mutex>& lock, const Cancelled& cancelled);

}  // namespace dataops

#endif  // CC_CORE_INDEX_CATALOG_H_
