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

class EnvFile final : public File {
 public:
  EnvFile(const std::string& path, const tf::FileStatistics& facts,
          std::unique_ptr<tf::RandomAccessFile> file)
      : File(path, facts.length, HashPair(facts.length, facts.mtime_nsec)),
        file_(std::move(file)) {}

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

  Status Publish(const std::string& folder, const std::string& name,
                 std::string_view bytes) const override {
    const std::string aside = folder + "/" + TemporaryName(name);
    absl::Status status = env_.RecursivelyCreateDir(folder);
    if (status.ok()) status = tf::WriteStringToFile(&env_, aside, bytes);
    if (status.ok()) status = env_.RenameFile(aside, folder + "/" + name);
    if (!status.ok()) env_.DeleteFile(aside).IgnoreError();
    return NamingPath(folder, status);
  }

  tf::Env& env_ = *tf::Env::Default();
};

const bool registered = (SetHostFileSystem(new EnvFileSystem), true);

}  // namespace

}  // namespace dataops
