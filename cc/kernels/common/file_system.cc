// Lets the core reach whatever TensorFlow can open. Local paths never come here: the core sees
// finer times, and refuses pipes.

#include <cstring>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/io/routing.h"
#include "cc/kernels/common/support.h"
#include "tensorflow/core/platform/env.h"

namespace dataops {
namespace {

Status NamingPath(const std::string& path, const absl::Status& status) {
  return status.ok() ? Status() : Error(FromTf(status).code(), path, ": ", status.message());
}

FileFacts FactsOf(const std::string& path, const tf::FileStatistics& found) {
  FileFacts facts;
  facts.size = found.length;
  facts.damage_stamp = HashPair(found.length, found.mtime_nsec);
  facts.stamp = HashPair(facts.damage_stamp, HashText(path));
  facts.is_costly_to_keep = true;  // Google's client keeps 64 MiB for each handle.
  return facts;
}

class EnvFile final : public File {
 public:
  EnvFile(const std::string& path, const tf::FileStatistics& facts,
          std::unique_ptr<tf::RandomAccessFile> file)
      : File(path, FactsOf(path, facts)), file_(std::move(file)) {}

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    absl::string_view result;
    const absl::Status status = file_->Read(offset, result, absl::MakeSpan(out, size));
    if (!status.ok() && !absl::IsOutOfRange(status)) return FromTf(status);
    *read = result.size();
    if (*read > 0 && result.data() != out) std::memmove(out, result.data(), *read);
    return {};
  }

  const std::unique_ptr<tf::RandomAccessFile> file_;
};

class EnvFileSystem final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    tf::FileStatistics facts;
    DATAOPS_RETURN_IF_ERROR(NamingPath(path, env_.Stat(path, &facts)));
    if (facts.is_directory) return Error(Code::kFailedPrecondition, path, ": Is a directory");
    std::unique_ptr<tf::RandomAccessFile> opened;
    DATAOPS_RETURN_IF_ERROR(NamingPath(path, env_.NewRandomAccessFile(path, &opened)));
    *file = std::make_shared<EnvFile>(path, facts, std::move(opened));
    return {};
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) {
      const std::string folder = path.substr(0, path.rfind('/')), aside = TemporaryPath(path);
      absl::Status status = env_.RecursivelyCreateDir(folder);
      if (status.ok()) status = tf::WriteStringToFile(&env_, aside, bytes);
      if (status.ok()) status = env_.RenameFile(aside, path);
      if (!status.ok()) env_.DeleteFile(aside).IgnoreError();
      DATAOPS_RETURN_IF_ERROR(NamingPath(folder, status));
    }
    return {};
  }

  tf::Env& env_ = *tf::Env::Default();
};

const bool registered = (SetHostFileSystem(new EnvFileSystem), true);

}  // namespace

}  // namespace dataops
