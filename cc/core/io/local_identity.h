// Turns what stat() says about a local file into the FileInfo that names its index. LocalFile calls
// it once, when the file is opened.
//
// A file is normally told by its inode number. Mounts of buckets (gcsfuse, mountpoint-s3) hand out
// those numbers in the order of look-ups, so there the full path stands in for the inode.
#ifndef CC_CORE_IO_LOCAL_IDENTITY_H_
#define CC_CORE_IO_LOCAL_IDENTITY_H_

#include <sys/stat.h>

#include <string>

#include "cc/core/io/file.h"

namespace dataops {

// False on FUSE, and on 9p, which is how sandboxes pass such a mount on.
bool HasStableInodes(int descriptor, const struct stat& found);

FileInfo LocalFileInfo(const std::string& path, const struct stat& found, bool has_stable_inodes);

// Whether opening a path again has led to the same file. It may have been written meanwhile.
bool IsSameFile(const struct stat& before, const struct stat& again, bool has_stable_inodes);

}  // namespace dataops

#endif  // CC_CORE_IO_LOCAL_IDENTITY_H_
