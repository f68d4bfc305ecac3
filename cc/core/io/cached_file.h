// Reads a remote file through the disk cache. The file systems of buckets wrap what they open.
//
// A read takes the blocks that the cache has. It claims the others, fetches them whole and stores
// them. If it wants blocks 0 to 9, the cache has 0 to 2 and somebody has claimed 8 to 15, then it
// fetches 3 to 7 in one request, waits for that claim to end, and finds 8 and 9 in the cache.
// Once the cache is full, it fetches only what it wants, and stores the whole blocks of that.
#ifndef CC_CORE_IO_CACHED_FILE_H_
#define CC_CORE_IO_CACHED_FILE_H_

#include "cc/core/io/file.h"

namespace dataops {

// Leaves `file` as it is if the cache is off. Its metadata hash must differ for each version of
// its contents. If any read makes its client fetch an aligned segment, give the size of those, and
// all of one is stored at once.
Status ReadThroughCache(FileRef* file, uint64_t segment_bytes = 0);

// Whether `file` is remote, and a few samples of [begin, end) can be read with no wait.
bool SeemsCached(const File& file, uint64_t begin, uint64_t end);
// Whether reads of `path` may turn out fast although it is slow to open.
bool MayBeCached(const std::string& path);

}  // namespace dataops

#endif  // CC_CORE_IO_CACHED_FILE_H_
