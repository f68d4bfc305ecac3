// A file behind TensorFlow's client for Google's buckets.
#ifndef CC_KERNELS_COMMON_GCS_CLIENT_FILE_H_
#define CC_KERNELS_COMMON_GCS_CLIENT_FILE_H_

#include "cc/core/io/file.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {

// File::ReadSome for any of TensorFlow's handles.
Status ReadHandle(const tf::RandomAccessFile& handle, uint64_t offset, size_t size, char* out,
                  size_t* read);

// A read of up to 64 MiB makes that client clear a buffer of that size, however small the file is,
// and fetch that much. A longer read goes straight to the caller. So the file is fetched in such
// reads, a segment each and several at the same time, and shorter reads are served from those.
Status OpenWithGcsClient(const std::string& path, FileInfo info, FileRef* file);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_GCS_CLIENT_FILE_H_
