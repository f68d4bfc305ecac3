// Divides a compressed file at its restart points, for a scan on several threads.
#ifndef CC_CORE_INDEX_DIVISION_H_
#define CC_CORE_INDEX_DIVISION_H_

#include "cc/core/index/index_store.h"

namespace dataops {

// Null if the file is too small, damaged, or has no index with points that are close enough.
DivisionRef Divide(const IndexStore& store, const File& file, const FileSummary& summary);

}  // namespace dataops

#endif  // CC_CORE_INDEX_DIVISION_H_
