// Objects in buckets and on web servers.
#ifndef CC_CORE_IO_REMOTE_FILES_H_
#define CC_CORE_IO_REMOTE_FILES_H_

#include "cc/core/io/file.h"

namespace dataops {

// It fails with kUnimplemented for a path that the host would rather open itself.
const FileSystem& RemoteFileSystem();

bool IsRemote(const std::string& path);
// Appends the objects that a glob matches, and fails like RemoteFileSystem.
Status MatchRemote(const std::string& pattern, std::vector<std::string>* paths);

}  // namespace dataops

#endif  // CC_CORE_IO_REMOTE_FILES_H_
