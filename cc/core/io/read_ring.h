// Many small reads of a local file in one system call, through io_uring. Entering the kernel costs
// a third of a small read, and reads that miss the page cache all start at once.
#ifndef CC_CORE_IO_READ_RING_H_
#define CC_CORE_IO_READ_RING_H_

#include "cc/core/io/file.h"

namespace dataops {

// Reads what the page cache holds. Returns false if it has not tried: there are too few requests,
// or the kernel or a sandbox refuses, or DATAOPS_IO_URING is 0.
bool ReadCachedTogether(int descriptor, ReadRequest* requests, size_t count);

}  // namespace dataops

#endif  // CC_CORE_IO_READ_RING_H_
