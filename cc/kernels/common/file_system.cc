// Lets the core reach whatever TensorFlow can open. Local paths never come here: the core sees
// finer times, and refuses pipes.

#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "cc/core/base/random.h"
#include "cc/core/io/cached_file.h"
#include "cc/core/io/routing.h"
#include "cc/kernels/common/gcs_client_file.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {
namespace {

Status NamingPath(const std::string& path, const absl::Status& status) {
  return status.ok() ? Status() : Error(FromTf(status).code(), path, ": ", status.message());
}

FileInfo InfoOf(const std::string& path, const tf::FileStatistics& found) {
  FileInfo info;
  info.size = found.length;
  info.change_hash = HashPair(found.length, found.mtime_nsec);
  info.metadata_hash = HashPair(info.change_hash, HashText(path));
  return info;
}

// Some file systems give no time, and some only whole seconds, in which a file can change again.
bool TellsItsVersion(const tf::FileStatistics& found) {
  constexpr int64_t kSecond = 1'000'000'000;
  const int64_t now = tf::Env::Default()->NowNanos();
  return found.mtime_nsec > 0 &&
         (found.mtime_nsec % kSecond != 0 || found.mtime_nsec < now - 2 * kSecond);
}

class EnvFile final : public File {
 public:
  EnvFile(const std::string& path, const FileInfo& info, std::unique_ptr<tf::RandomAccessFile> file)
      : File(path, info), file_(std::move(file)) {}

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    return ReadHandle(*file_, offset, size, out, read);
  }

  const std::unique_ptr<tf::RandomAccessFile> file_;
};

class EnvFileSystem final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    tf::FileStatistics found;
    DATAOPS_RETURN_IF_ERROR(NamingPath(path, env_.Stat(path, &found)));
    if (found.is_directory) return Error(Code::kFailedPrecondition, path, ": Is a directory");
    FileInfo info = InfoOf(path, found);
    const std::string scheme = path.substr(0, path.find("://"));
    // Google's client may be registered under other names too.
    if (absl::EndsWith(scheme, "gs")) return OpenWithGcsClient(path, info, file);
    info.is_costly_to_keep = true;
    std::unique_ptr<tf::RandomAccessFile> opened;
    DATAOPS_RETURN_IF_ERROR(NamingPath(path, env_.NewRandomAccessFile(path, &opened)));
    *file = std::make_shared<EnvFile>(path, info, std::move(opened));
    return scheme != "file" && TellsItsVersion(found) ? ReadThroughCache(file) : Status();
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) {
      const std::string folder = path.substr(0, path.rfind('/')), temporary = TemporaryPath(path);
      absl::Status status = env_.RecursivelyCreateDir(folder);
      if (status.ok()) status = tf::WriteStringToFile(&env_, temporary, bytes);
      if (status.ok()) status = env_.RenameFile(temporary, path);
      if (!status.ok()) env_.DeleteFile(temporary).IgnoreError();
      DATAOPS_RETURN_IF_ERROR(NamingPath(folder, status));
    }
    return {};
  }

  tf::Env& env_ = *tf::Env::Default();
};

const bool registered = (SetHostFileSystem(new EnvFileSystem), true);

}  // namespace

}  // namespace dataops
