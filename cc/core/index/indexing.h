// Looks up or builds the indexes of many files at once. Python's Indexer calls it before a dataset
// is made, and a Catalog when an index goes missing later.
#ifndef CC_CORE_INDEX_INDEXING_H_
#define CC_CORE_INDEX_INDEXING_H_

#include <string>
#include <vector>

#include "cc/core/index/index_store.h"

namespace dataops {

// What IndexFiles does. Python's IndexMode has the same numbers.
enum class IndexMode {
  kLookUp = 0,  // Reads index headers only. A file with no index gets a row of its size, then -1s.
  kBuild = 1,   // Builds the indexes anew.
  kCheck = 2,   // Like kLookUp, but an index counts only if all of it is intact.
};

// Gives a FileSummary row for each path. Of several errors it returns that of the first file. If
// `strict`, damage is an error. Unless it builds, it also gives the files' `metadata_hashes`.
Status IndexFiles(const IndexStore& store, const std::vector<std::string>& paths, IndexMode mode,
                  bool strict, const Cancelled& cancelled, std::vector<FileSummary::Row>* rows,
                  std::vector<uint64_t>* metadata_hashes = nullptr);

// Scans a file for an index that is not stored. Gives null if its slots are not those of `summary`.
Status IndexInMemory(const IndexStore& store, const std::string& path, const FileSummary& summary,
                     const Cancelled& cancelled, IndexRef* index);

}  // namespace dataops

#endif  // CC_CORE_INDEX_INDEXING_H_
