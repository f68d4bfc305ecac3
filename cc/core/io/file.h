// The one interface through which the core reaches files. All of it is thread-safe.
#ifndef CC_CORE_IO_FILE_H_
#define CC_CORE_IO_FILE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "cc/core/base/status.h"

namespace dataops {

class File {
 public:
  File(std::string path, uint64_t size, uint64_t stamp)
      : path_(std::move(path)), size_(size), stamp_(stamp) {}
  virtual ~File() = default;

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }  // When it was opened.
  // Differs once the file has been written or replaced, as far as its file system can tell.
  uint64_t stamp() const { return stamp_; }

  // Reads fewer than `size` bytes only at the end of the file. Errors name the path and offset.
  Status Read(uint64_t offset, size_t size, char* out, size_t* read) const;
  // Fails with kDataLoss if the file no longer has these bytes.
  Status ReadExactly(uint64_t offset, size_t size, char* out) const;

  // Of a local file, or else -1.
  virtual int descriptor() const { return -1; }

 protected:
  // May read less than asked. Reads nothing only at the end of the file.
  virtual Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const = 0;

 private:
  const std::string path_;
  const uint64_t size_;
  const uint64_t stamp_;
};

using FileRef = std::shared_ptr<const File>;

class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual Status Open(const std::string& path, FileRef* file) const = 0;
  // Makes `folder`, writes aside and renames, so that nobody ever sees a part of `bytes`.
  virtual Status Publish(const std::string& folder, const std::string& name,
                         std::string_view bytes) const = 0;
};

// Local files, read with pread: with mmap, a file that shrinks would be a SIGBUS.
const FileSystem& PosixFileSystem();

// The cause to give when a file turns out shorter than it was.
inline constexpr char kShrank[] = "the file shrank while it was being read";

// Refuses a path that C functions would cut short.
Status CheckPath(const std::string& path);

// A hidden name beside `name` that no other writer uses.
std::string TemporaryName(const std::string& name);

}  // namespace dataops

#endif  // CC_CORE_IO_FILE_H_
