// Opens one data file and its stored index, and checks that it is still the file that was indexed.
// A Catalog runs it on an I/O thread. In a bucket, each way is chosen for its few requests:
//
//   A manifest file names the object's version    1 request: the index
//   It does not, and the object is small          2: the object, then the index
//   The index is stored under its metadata hash   2: the metadata, then the index
//   Otherwise                                     up to 8 more, for the fingerprint
#ifndef CC_CORE_INDEX_FILE_OPENER_H_
#define CC_CORE_INDEX_FILE_OPENER_H_

#include <memory>

#include "cc/core/index/file_hints.h"
#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"

namespace dataops {

struct FileOpener {
  // Leaves `index` null if none is stored. It blocks.
  Status Open(FileRef* opened, IndexRef* index) const;

  std::shared_ptr<const IndexStore> store;
  std::shared_ptr<const Manifest> manifest;
  LatencyEstimatorRef latency;
  size_t file = 0;
  const FileHints::Hint* hint = nullptr;  // The options of `store` hold it.
  // The index from the last time that the file was open, and its metadata hash then.
  IndexRef earlier;
  uint64_t earlier_hash = 0;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_FILE_OPENER_H_
