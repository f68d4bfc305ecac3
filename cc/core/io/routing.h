// Decides by its scheme which file system a path belongs to.
#ifndef CC_CORE_IO_ROUTING_H_
#define CC_CORE_IO_ROUTING_H_

#include "cc/core/io/file.h"

namespace dataops {

// Opens any path: local ones, buckets, and any other scheme through TensorFlow's file systems.
const FileSystemRef& AnyFileSystem();

// TensorFlow's plugin calls this when it is loaded. `files` must live for ever.
void SetHostFileSystem(const FileSystem* files);

}  // namespace dataops

#endif  // CC_CORE_IO_ROUTING_H_
