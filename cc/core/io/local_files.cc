#include "cc/core/io/local_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "cc/core/base/stats.h"
#include "cc/core/io/descriptor.h"
#include "cc/core/io/local_identity.h"
#include "cc/core/io/overwrite_detector.h"
#include "cc/core/io/read_chains.h"
#include "cc/core/io/read_ring.h"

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
    case ELOOP:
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

Status OpenRegular(const std::string& path, DescriptorRef* descriptor, struct stat* info) {
  // Without O_NONBLOCK, opening a named pipe waits for a writer.
  int number = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  // Somebody holds a lease, as file servers do, and has now been asked to give it up.
  while (number < 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
    number = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  if (number < 0) return PathError(path.empty() ? "\"\"" : path, errno);
  *descriptor = std::make_shared<Descriptor>(number);
  if (fstat(number, info) != 0) return PathError(path, errno);
  if (S_ISDIR(info->st_mode)) return PathError(path, EISDIR);
  if (!S_ISREG(info->st_mode))
    return Error(Code::kFailedPrecondition, path, ": not a regular file");
  // This clears O_NONBLOCK. O_NOATIME, which only the owner may set, saves a clock reading a read.
  if (fcntl(number, F_SETFL, O_NOATIME) != 0) fcntl(number, F_SETFL, 0);
  return {};
}

ssize_t ReadNoWait(int descriptor, uint64_t offset, size_t size, char* out) {
  const iovec buffer = {out, size};
  return preadv2(descriptor, &buffer, 1, offset, RWF_NOWAIT);
}

// Disks' file systems can refuse a read that would wait. Network mounts and tmpfs cannot.
bool TellsWhatIsCached(int descriptor, uint64_t size) {
  char byte;
  return ReadNoWait(descriptor, size, 1, &byte) >= 0 || errno == EAGAIN;
}

class LocalFile final : public File {
 public:
  LocalFile(const std::string& path, DescriptorRef descriptor, const struct stat& found,
            bool has_stable_inodes)
      : File(path, LocalFileInfo(path, found, has_stable_inodes)),
        tells_what_is_cached_(TellsWhatIsCached(descriptor->number(), found.st_size)),
        opened_(found),
        has_stable_inodes_(has_stable_inodes),
        overwrites_(found) {
    std::error_code ignored;
    absolute_path_ = std::filesystem::absolute(path, ignored);
    kept_.Keep(std::move(descriptor));
  }

  void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const override {
    if (!tells_what_is_cached_ && latency.slow()) return;
    DescriptorRef descriptor = kept_.Get();
    if (!descriptor && (latency.slow() || !Reopen(&descriptor).ok())) return;
    if (tells_what_is_cached_) {
      TakeCached(*descriptor, requests, count) ? latency.ObserveCached() : latency.ObserveWait();
    } else {
      File::ReadCached(requests, count, latency);
    }
    if (overwrites_.Check(descriptor->number(), requests, count).ok()) return;
    for (size_t i = 0; i < count; ++i) requests[i].read = 0;
  }

  Status Read(uint64_t offset, size_t size, char* out, size_t* read) const override {
    return ReadRest({offset, size, out}, read);
  }

  // The kernel reads a disk in larger pages, at a third of the cost, if it is asked in order. Where
  // one such stream is slow, as on a network disk, it is better to ask for more at once.
  void Start(const RangeReadRef& read) const override {
    constexpr double kSlowestStream = 2.5;  // Nanoseconds a byte.
    tells_what_is_cached_&& nanoseconds_a_byte_ < kSlowestStream ? chains_.Start(read)
                                                                 : File::Start(read);
  }

 private:
  // Returns whether that was all.
  static bool TakeCached(const Descriptor& descriptor, ReadRequest* requests, size_t count) {
    const Stopwatch reading(Stat::kReading);
    const bool tried = ReadCachedTogether(descriptor.number(), requests, count);
    uint64_t bytes = 0, complete = 0;
    for (ReadRequest* each = requests; each < requests + count; ++each) {
      if (!tried) {
        each->read = std::max<ssize_t>(
            ReadNoWait(descriptor.number(), each->offset, each->size, each->out), 0);
      }
      bytes += each->read;
      complete += each->read == each->size;
    }
    Count(Stat::kRequests, complete);
    Count(Stat::kBytesRead, bytes);
    return complete == count;
  }

  // A fast disk answers within the time of a copy, so the time would not show that it was asked.
  Status PerformRead(RangeRead& read) const override {
    const DescriptorRef descriptor = tells_what_is_cached_ ? kept_.Get() : nullptr;
    if (!descriptor) return File::PerformRead(read);
    const auto start = std::chrono::steady_clock::now();
    ReadRequest cached{read.offset, read.size, read.out};
    const bool all = TakeCached(*descriptor, &cached, 1);
    const Status status = ReadRest(cached, &read.read);
    const LatencyEstimator::Duration took = std::chrono::steady_clock::now() - start;
    all ? read.latency->ObserveCached() : read.latency->ObserveWait(took);
    const double each = 1.0 * took.count() / std::max(read.size, info().request_bytes);
    nanoseconds_a_byte_ = nanoseconds_a_byte_ + (each - nanoseconds_a_byte_) / 32;
    return status;
  }

  // Completes `request`. If the file has been overwritten, none of its bytes count.
  Status ReadRest(ReadRequest request, size_t* read) const {
    const Status status = File::Read(request.offset + request.read, request.size - request.read,
                                     request.out + request.read, read);
    request.read = *read += request.read;
    if (!status.ok() && *read == 0) return status;
    DescriptorRef descriptor = kept_.Get();
    Status unchanged = descriptor ? Status() : Reopen(&descriptor);
    if (unchanged.ok()) unchanged = overwrites_.Check(descriptor->number(), &request, 1);
    if (unchanged.ok()) return status;
    *read = 0;
    return ReadError(request.offset, unchanged);
  }

  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    DescriptorRef descriptor = kept_.Get();
    if (!descriptor) DATAOPS_RETURN_IF_ERROR(Reopen(&descriptor));
    ssize_t result;
    do {
      result = pread(descriptor->number(), out, size, offset);
    } while (result < 0 && errno == EINTR);
    if (result >= 0) {
      *read = result;
      return {};
    }
    return Status(CodeOf(errno), std::generic_category().message(errno));
  }

  Status Reopen(DescriptorRef* descriptor) const {
    struct stat found = {};
    DATAOPS_RETURN_IF_ERROR(OpenRegular(absolute_path_, descriptor, &found));
    if (!IsSameFile(opened_, found, has_stable_inodes_)) return ChangedSinceOpened();
    kept_.Keep(*descriptor);
    return {};
  }

  const bool tells_what_is_cached_;
  const struct stat opened_;
  const bool has_stable_inodes_;
  mutable OverwriteDetector overwrites_;
  std::string absolute_path_;
  mutable CachedDescriptor kept_;
  mutable std::atomic<double> nanoseconds_a_byte_ = 0;  // Of recent reads that were started.
  const ReadChains chains_{
      [](RangeRead& read) { return static_cast<const LocalFile&>(*read.file).PerformRead(read); }};
};

class LocalFiles final : public FileSystem {
  Status Open(const std::string& path, FileRef* file) const override {
    DescriptorRef descriptor;
    struct stat found = {};
    DATAOPS_RETURN_IF_ERROR(OpenRegular(path, &descriptor, &found));
    const bool has_stable_inodes = HasStableInodes(descriptor->number(), found);
    *file = std::make_shared<LocalFile>(path, std::move(descriptor), found, has_stable_inodes);
    return {};
  }

  Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const override {
    for (const std::string& path : paths) {
      const std::string folder = std::filesystem::path(path).parent_path();
      std::error_code error;
      std::filesystem::create_directories(folder, error);
      if (error) return PathError(folder, error.value());
      const std::string temporary = TemporaryPath(path);
      const bool linked = &path != &paths[0] && link(paths[0].c_str(), temporary.c_str()) == 0;
      const bool placed =
          (linked || Write(temporary, bytes)) && rename(temporary.c_str(), path.c_str()) == 0;
      const int cause = errno;
      unlink(temporary.c_str());  // Renaming leaves it if both names are one file already.
      if (!placed) return PathError(folder, cause);
    }
    return {};
  }

  static bool Write(const std::string& path, std::string_view bytes) {
    std::ofstream out(path, std::ios::binary);
    out.write(bytes.data(), bytes.size());
    out.close();
    return out.good();
  }
};

}  // namespace

const FileSystem& LocalFileSystem() {
  static const LocalFiles* const files = new LocalFiles;
  return *files;
}

}  // namespace dataops
