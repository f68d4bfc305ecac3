// How the kernels reach files.
#ifndef CC_KERNELS_COMMON_FILE_SYSTEM_H_
#define CC_KERNELS_COMMON_FILE_SYSTEM_H_

#include "cc/core/io/file.h"

namespace dataops {

// Whatever TensorFlow can open. Paths with no scheme bypass it, to see finer times and to refuse
// pipes.
const FileSystem& KernelFileSystem();

}  // namespace dataops

#endif  // CC_KERNELS_COMMON_FILE_SYSTEM_H_
