// Files that the operating system can open. AnyFileSystem sends paths without a scheme here.
#ifndef CC_CORE_IO_LOCAL_FILES_H_
#define CC_CORE_IO_LOCAL_FILES_H_

#include "cc/core/io/file.h"

namespace dataops {

// They are read with pread: with mmap, a file that shrinks would be a SIGBUS.
const FileSystem& LocalFileSystem();

}  // namespace dataops

#endif  // CC_CORE_IO_LOCAL_FILES_H_
