// Chooses the restart points at which several threads can start to scan one compressed file.
// RecordReader passes the result to ReadAhead. With a point at each MiB of 7 MiB, the splits begin
// at 0, 2, 4 and 6 MiB.
#ifndef CC_CORE_INDEX_SCAN_SPLITS_H_
#define CC_CORE_INDEX_SCAN_SPLITS_H_

#include "cc/core/index/index_store.h"

namespace dataops {

// Null if the file is too small, damaged, or has no index with points that are close enough.
ScanSplitsRef FindScanSplits(const IndexStore& store, const File& file, const FileSummary& summary);

}  // namespace dataops

#endif  // CC_CORE_INDEX_SCAN_SPLITS_H_
