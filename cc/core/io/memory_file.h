// A file that lives in memory.
#ifndef CC_CORE_IO_MEMORY_FILE_H_
#define CC_CORE_IO_MEMORY_FILE_H_

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "cc/core/io/file.h"

namespace dataops {

class MemoryFile : public File {
 public:
  MemoryFile(std::string path, std::shared_ptr<const std::string> bytes, uint64_t metadata_hash = 0)
      : File(std::move(path), {bytes->size(), metadata_hash, metadata_hash}),
        bytes_(std::move(bytes)) {}

 protected:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    *read = bytes_->copy(out, size, std::min<uint64_t>(offset, bytes_->size()));
    return {};
  }

 private:
  const std::shared_ptr<const std::string> bytes_;
};

}  // namespace dataops

#endif  // CC_CORE_IO_MEMORY_FILE_H_
