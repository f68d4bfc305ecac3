// Opens the files of a manifest and their indexes on demand. Thread-safe.
#ifndef CC_CORE_INDEX_CATALOG_H_
#define CC_CORE_INDEX_CATALOG_H_

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"

namespace dataops {

class Catalog {
 public:
  // It fails if the file is not the one in the manifest.
  struct Opening : Operation {
    FileRef file;
    IndexRef index;  // Of a plain file, if there is one.
  };
  using OpeningRef = std::shared_ptr<Opening>;

  Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest, IndexOptions options);

  const Manifest& manifest() const { return *manifest_; }
  uint64_t max_record_bytes() const { return store_->options().max_record_bytes; }
  const PaceRef& pace() const { return pace_; }

  // Starts to open the file, unless that is under way or has succeeded.
  OpeningRef Open(size_t file);
  // After a failed read, which a new handle may cure.
  void Close(size_t file);
  // Opens every file afresh.
  Status CheckAll(const Cancelled& cancelled);

  // These two block if the file is not open yet, or if its index must be built.
  // `slots` count from the start of `file`.
  Status Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                Extent* extents);
  // The slot of `file` that starts at the byte `offset`, or the number of slots if that is its end.
  Status SlotAt(size_t file, uint64_t offset, const Cancelled& cancelled, uint64_t* slot);

 private:
  struct Entry {
    OpeningRef opening;
    bool is_counted = false;  // Among the costly ones.
    IndexRef index;
    std::timed_mutex loading;  // Keeps two threads from building one index.
  };

  void Adopt(size_t file);
  Status ReplaceIndex(size_t file, const Cancelled& cancelled, IndexRef* index);

  const std::shared_ptr<const Manifest> manifest_;
  const std::shared_ptr<const IndexStore> store_;
  const PaceRef pace_ = std::make_shared<Pace>();

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::deque<size_t> costly_;  // Open files that are costly to keep, oldest first.
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_CATALOG_H_
