#include "cc/core/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

Code CodeOf(int error) {
  switch (error) {
    case ENOENT:
      return Code::kNotFound;
    case EACCES:
    case EPERM:
    case EROFS:
      return Code::kPermissionDenied;
    case EISDIR:
    case ENOTDIR:
      return Code::kFailedPrecondition;
    case ENAMETOOLONG:
      return Code::kInvalidArgument;
    case EMFILE:
    case ENFILE:
    case ENOMEM:
    case ENOSPC:
      return Code::kResourceExhausted;
    default:
      return Code::kUnknown;
  }
}

Status PathError(const std::string& path, int error) {
  return Error(CodeOf(error), path, ": ", std::generic_category().message(error));
}

class PosixFile final : public File {
 public:
  PosixFile(const std::string& path, int descriptor, const struct stat& facts)
      : File(path, facts.st_size,
             HashPair(HashPair(facts.st_ino, facts.st_ctim.tv_sec), facts.st_ctim.tv_nsec)),
        descriptor_(descriptor) {}
  ~PosixFile() override { close(descriptor_); }
  int descriptor() const override { return descriptor_; }

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    ssize_t result;
    do {
      result = pread(descriptor_, out, size, offset);
    } while (result < 0 && errno == EINTR);
    if (result < 0) return Status(CodeOf(errno), std::generic_category().message(errno));
    *read = result;
    return {};
  }

  const int descriptor_;
};

class Posix final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    // Without O_NONBLOCK, opening a named pipe waits for a writer.
    int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    // Somebody holds a lease, as file servers do, and has now been asked to give it up.
    while (descriptor < 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
      descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    }
    if (descriptor < 0) return PathError(path.empty() ? "\"\"" : path, errno);
    struct stat facts = {};
    const int error = fstat(descriptor, &facts) == 0 ? 0 : errno;
    auto opened = std::make_shared<PosixFile>(path, descriptor, facts);
    if (error != 0) return PathError(path, error);
    if (S_ISDIR(facts.st_mode)) return PathError(path, EISDIR);
    if (!S_ISREG(facts.st_mode)) {
      return Error(Code::kFailedPrecondition, path, ": not a regular file");
    }
    *file = std::move(opened);
    return {};
  }

  Status Publish(const std::string& folder, const std::string& name,
                 std::string_view bytes) const override {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (error) return PathError(folder, error.value());
    const std::string aside = folder + "/" + TemporaryName(name);
    std::ofstream out(aside, std::ios::binary);
    out.write(bytes.data(), bytes.size());
    out.close();
    if (out && rename(aside.c_str(), (folder + "/" + name).c_str()) == 0) return {};
    const Status failure = PathError(folder, errno);
    unlink(aside.c_str());
    return failure;
  }
};

}  // namespace

Status File::Read(uint64_t offset, size_t size, char* out, size_t* read) const {
  for (*read = 0; *read < size;) {
    size_t part = 0;
    const Status status = ReadSome(offset + *read, size - *read, out + *read, &part);
    if (!status.ok()) {
      return Error(status.code(), path_, ": cannot read at byte ", offset + *read, ": ",
                   status.message());
    }
    if (part == 0) break;
    *read += part;
  }
  return {};
}

Status File::ReadExactly(uint64_t offset, size_t size, char* out) const {
  size_t read = 0;
  DATAOPS_RETURN_IF_ERROR(Read(offset, size, out, &read));
  if (read == size) return {};
  return Error(Code::kDataLoss, path_, ": cannot read at byte ", offset + read, ": ", kShrank);
}

const FileSystem& PosixFileSystem() {
  static const Posix* const posix = new Posix;
  return *posix;
}

Status CheckPath(const std::string& path) {
  const size_t nul = path.find('\0');
  if (nul == std::string::npos) return {};
  return Error(Code::kInvalidArgument, "a file name holds a NUL byte after \"", path.substr(0, nul),
               "\"");
}

std::string TemporaryName(const std::string& name) {
  std::random_device entropy;
  return Concat(".", name, ".", std::hex, entropy(), entropy(), ".tmp");
}

}  // namespace dataops
