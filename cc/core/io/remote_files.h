// Objects in buckets and on web servers. AnyFileSystem sends their paths here.
#ifndef CC_CORE_IO_REMOTE_FILES_H_
#define CC_CORE_IO_REMOTE_FILES_H_

#include "cc/core/io/file.h"

namespace dataops {

// It fails with kUnimplemented for a path that TensorFlow should open instead.
const FileSystem& RemoteFileSystem();

bool IsRemote(const std::string& path);
// Appends the objects that a glob matches, and fails like RemoteFileSystem.
Status MatchRemote(const std::string& pattern, std::vector<std::string>* paths);

}  // namespace dataops

#endif  // CC_CORE_IO_REMOTE_FILES_H_
