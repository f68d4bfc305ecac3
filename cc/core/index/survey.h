// Summarises files, and scans those that have no index.
#ifndef CC_CORE_INDEX_SURVEY_H_
#define CC_CORE_INDEX_SURVEY_H_

#include <string>
#include <vector>

#include "cc/core/index/index_store.h"

namespace dataops {

// How far Survey goes. The Python shims use these numbers.
enum class SurveyDepth {
  kLookUp = 0,  // Reads index headers only. A file with no index gets a row of its size, then -1s.
  kBuild = 1,   // Builds the indexes anew.
  kCheck = 2,   // Like kLookUp, but an index counts only if all of it is intact.
};

// Works on many files at once, and fails for the first in order that has an error. If `strict`,
// damage is one.
Status Survey(const IndexStore& store, const std::vector<std::string>& paths, SurveyDepth depth,
              bool strict, const Cancelled& cancelled, std::vector<FileSummary::Row>* rows);

// Scans a file for an index that is not stored. Gives null if its slots are not those of `summary`.
Status IndexInMemory(const IndexStore& store, const std::string& path, const FileSummary& summary,
                     const Cancelled& cancelled, IndexRef* index);

}  // namespace dataops

#endif  // CC_CORE_INDEX_SURVEY_H_
