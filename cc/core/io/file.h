// The one interface through which the core reaches files. All of it is thread-safe.
#ifndef CC_CORE_IO_FILE_H_
#define CC_CORE_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/block.h"
#include "cc/core/base/operation.h"
#include "cc/core/base/status.h"
#include "cc/core/io/pace.h"

namespace dataops {

// A read of bytes that storage may take a while to give.
struct RangeRead : Operation {
  std::shared_ptr<const class File> file;
  PaceRef pace;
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

// What was true of a file when it was opened.
struct FileFacts {
  uint64_t size = 0;
  // Differs once the file has been written or replaced, as far as its file system can tell.
  uint64_t stamp = 0;
  // The stamp that an index of a damaged file holds, which covers less.
  uint64_t damage_stamp = 0;
  // Until then, the file system's clock is too coarse for a write to change the stamp.
  std::chrono::system_clock::time_point settles_at = {};
  size_t request_bytes = 1 << 20;  // The best size for a read that waits.
  Pace::Duration latency = {};     // To be expected, if no byte is ever at hand.
  bool is_costly_to_keep = false;  // While open, it holds something that no budget counts.
};

class File {
 public:
  File(std::string path, const FileFacts& facts) : path_(std::move(path)), facts_(facts) {}
  virtual ~File() = default;

  const std::string& path() const { return path_; }
  const FileFacts& facts() const { return facts_; }
  uint64_t size() const { return facts_.size; }
  uint64_t stamp() const { return facts_.stamp; }

  // Reads what needs no waiting, which may be nothing, and tells `pace`. The caller starts a read
  // for the rest, and so learns of any error. Unless a file can tell, it goes by `pace`.
  virtual void ReadAtHand(ReadRequest* requests, size_t count, Pace& pace) const;
  // Has `read` finished some time, on any thread, and tells its pace.
  virtual void Start(const RangeReadRef& read) const;

  // These two block, so they are for waiting threads and rare cases.
  // Reads fewer than `size` bytes only at the end of the file. Errors name the path and offset.
  virtual Status Read(uint64_t offset, size_t size, char* out, size_t* read) const;
  // Fails with kDataLoss if the file no longer has these bytes.
  Status ReadExactly(uint64_t offset, size_t size, char* out) const;

 protected:
  // What Start does on a waiting thread.
  virtual Status ReadAside(RangeRead& read) const;
  Status ReadError(uint64_t offset, const Status& cause) const;
  // May read less than asked. Reads nothing only at the end of the file.
  virtual Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const = 0;

 private:
  const std::string path_;
  const FileFacts facts_;
};

using FileRef = std::shared_ptr<const File>;

RangeReadRef StartRead(FileRef file, PaceRef pace, const ReadRequest& request, BlockRef block);

// Its calls block. Whoever runs them aside keeps it alive.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Status Open(const std::string& path, FileRef* file) const = 0;
  // Stores `bytes` under each of `paths`, making their folders. Nobody ever sees a part.
  virtual Status Publish(const std::vector<std::string>& paths, std::string_view bytes) const = 0;

  // Open, which also tells `pace`.
  Status OpenAtPace(const std::string& path, Pace& pace, FileRef* file) const;
};

using FileSystemRef = std::shared_ptr<const FileSystem>;

// The cause to give when a file turns out shorter than it was.
inline constexpr char kShrank[] = "the file shrank while it was being read";

// Refuses a path that C functions would cut short.
Status CheckPath(const std::string& path);

// A hidden path beside `path` that no other writer uses.
std::string TemporaryPath(const std::string& path);

// For stamps, which are stored.
uint64_t HashText(std::string_view text);

}  // namespace dataops

#endif  // CC_CORE_IO_FILE_H_
