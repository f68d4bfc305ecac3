// The one interface through which the core reaches local files, buckets and TensorFlow's file
// systems. All of it is thread-safe.
//
// A reader on a compute thread first calls ReadCached, which takes what the page cache has, and
// then StartRead for the rest.
#ifndef CC_CORE_IO_FILE_H_
#define CC_CORE_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/base/operation.h"
#include "cc/core/base/status.h"
#include "cc/core/io/latency_estimator.h"

namespace dataops {

// An asynchronous read. StartRead makes one.
struct RangeRead : Operation {
  std::shared_ptr<const class File> file;
  LatencyEstimatorRef latency;
  uint64_t offset = 0;
  size_t size = 0;
  BlockRef block;  // Keeps `out` alive, even if the reader is gone.
  char* out = nullptr;
  size_t read = 0;  // Less than `size` only at the end of the file, or with an error.

  uint64_t end() const { return offset + size; }
};

using RangeReadRef = std::shared_ptr<RangeRead>;

// One of several reads that are tried together.
struct ReadRequest {
  uint64_t offset = 0;
  size_t size = 0;
  char* out = nullptr;
  size_t read = 0;  // So far.
};

// The two hashes of a FileInfo.
struct FileHashes {
  uint64_t metadata_hash = 0;
  uint64_t change_hash = 0;
};

// What was true of a file when it was opened.
struct FileInfo {
  uint64_t size = 0;
  // Differs once the file has been written or replaced, as far as its file system can tell.
  uint64_t metadata_hash = 0;
  // A hash of less metadata, without the name. An index of a damaged file holds it.
  uint64_t change_hash = 0;
  // Before this time a write might not change the metadata hash, because file times are coarse.
  std::chrono::system_clock::time_point settles_at = {};
  size_t request_bytes = 1 << 20;  // The best size for a read that waits.
  // Zero unless the file is remote, so that no byte is ever cached: a first guess at a read's time.
  LatencyEstimator::Duration expected_latency = {};
  // What must be in flight to keep a remote file's client busy, if its read times do not show it.
  uint64_t read_ahead_bytes = 0;
  bool is_costly_to_keep = false;  // While open, it holds memory that no budget counts.
  // On a mount where the two hashes leave out the inode: those with it, which name an index too.
  std::optional<FileHashes> by_inode = std::nullopt;
};

class File {
 public:
  File(std::string path, const FileInfo& info) : path_(std::move(path)), info_(info) {}
  virtual ~File() = default;

  const std::string& path() const { return path_; }
  const FileInfo& info() const { return info_; }
  uint64_t size() const { return info_.size; }
  uint64_t metadata_hash() const { return info_.metadata_hash; }

  // Reads what needs no waiting, which may be nothing, and updates `latency`. The caller starts a
  // read for the rest, and so learns of any error. A file that cannot tell what is cached reads
  // everything unless `latency` is slow.
  virtual void ReadCached(ReadRequest* requests, size_t count, LatencyEstimator& latency) const;
  // Finishes `read` later, on any thread, and updates its LatencyEstimator.
  virtual void Start(const RangeReadRef& read) const;

  // These two block, so they are for I/O threads and rare cases.
  // Reads fewer than `size` bytes only at the end of the file. Errors name the path and offset.
  virtual Status Read(uint64_t offset, size_t size, char* out, size_t* read) const;
  // Fails with kDataLoss if the file no longer has these bytes.
  Status ReadExactly(uint64_t offset, size_t size, char* out) const;

 protected:
  // What Start does on an I/O thread.
  virtual Status PerformRead(RangeRead& read) const;
  Status ReadError(uint64_t offset, const Status& cause) const;
  // May read less than asked. Reads nothing only at the end of the file.
  virtual Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const = 0;

 private:
  const std::string path_;
  const FileInfo info_;
};

using FileRef = std::shared_ptr<const File>;

RangeReadRef StartRead(FileRef file, LatencyEstimatorRef latency, const ReadRequest& request,
                       BlockRef block);

// Its calls block. Whoever passes one to RunAsync keeps the file system alive.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Status Open(const std::string& path, FileRef* file) const = 0;
  // For an object whose size and version are known. If it has another by now, this or else the
  // first read fails. Gives kUnimplemented where files have no versions.
  virtual Status OpenVersion(const std::string& path, uint64_t /*size*/,
                             const std::string& /*version*/, FileRef*) const {
    return Status(Code::kUnimplemented, path + ": this file system has no versions");
  }
  // Where one request can do both, it also gives the first `bytes` of the file, or all of a shorter
  // one. Otherwise it leaves `start` empty.
  virtual Status OpenAndRead(const std::string& path, size_t /*bytes*/, FileRef* file,
                             std::string* /*start*/) const {
    return Open(path, file);
  }
  // Stores `bytes` under each of `paths`, making their folders. Nobody ever sees a part.
  virtual Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const = 0;

  // Open, which also updates `latency`.
  Status OpenTimed(const std::string& path, LatencyEstimator& latency, FileRef* file) const;
};

using FileSystemRef = std::shared_ptr<const FileSystem>;

// The cause to give when a file turns out shorter than it was.
inline constexpr char kShrank[] = "the file shrank while it was being read";

// Refuses a path that C functions would cut short.
Status CheckPath(const std::string& path);

// A hidden path beside `path` that no other writer uses.
std::string TemporaryPath(const std::string& path);

// For metadata hashes, which are stored.
uint64_t HashText(std::string_view text);

}  // namespace dataops

#endif  // CC_CORE_IO_FILE_H_
