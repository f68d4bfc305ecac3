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

// That client fetches 64 MiB for any read outside a handle's one buffer. So each such segment of
// the file gets a handle of its own, which fetches it once, and several are fetched at the same
// time.
FileRef OpenWithGcsClient(const std::string& path, FileInfo info);

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_GCS_CLIENT_FILE_H_
