// Opens the files of a manifest and their indexes on demand, within limits. Thread-safe.
#ifndef CC_CORE_INDEX_CATALOG_H_
#define CC_CORE_INDEX_CATALOG_H_

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"
#include "cc/core/io/read_ring.h"

namespace dataops {

class Catalog {
 public:
  Catalog(const FileSystem& files, std::shared_ptr<const Manifest> manifest, IndexOptions options);
  ~Catalog();

  const Manifest& manifest() const { return *manifest_; }
  uint64_t max_record_bytes() const { return store_.options().max_record_bytes; }

  // Fails if the file is not the one in the manifest.
  Status Open(size_t file, FileRef* opened);
  // Opens every file afresh.
  Status CheckAll(const Cancelled& cancelled);

  // Does ReadRing::ReadCached where that pays.
  void ReadCached(const File& file, std::vector<ReadRequest>* requests);

  // `slots` count from the start of `file`.
  Status Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                Extent* extents);
  // The slot of `file` that starts at the byte `offset`, or the number of slots if that is its end.
  Status SlotAt(size_t file, uint64_t offset, const Cancelled& cancelled, uint64_t* slot);

 private:
  struct Entry {
    FileRef file;
    std::optional<uint64_t> checked_stamp;
    std::shared_ptr<const Index> index;
    std::timed_mutex loading;  // Keeps two threads from building one index.
  };

  void Keep(size_t file, const FileRef& opened);
  Status LoadIndex(size_t file, const Cancelled& cancelled, std::shared_ptr<const Index>* index);

  const FileSystem& files_;
  const std::shared_ptr<const Manifest> manifest_;
  const IndexStore store_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::vector<size_t> kept_;  // The entries whose file is open.
  size_t evictions_ = 0;
  uint64_t index_bytes_ = 0;
  std::vector<std::unique_ptr<ReadRing>> idle_rings_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_CATALOG_H_
