// The new local file that a FileWriter writes from start to end.
#ifndef CC_CORE_WRITE_OUTPUT_FILE_H_
#define CC_CORE_WRITE_OUTPUT_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/status.h"

namespace dataops {

// For one thread at a time.
class OutputFile {
 public:
  OutputFile() = default;
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // Fails if `path` exists. If the file `will_be_synced`, write-back starts early to shorten the
  // sync.
  Status Create(const std::string& path, bool will_be_synced);
  Status Write(const std::vector<std::string_view>& parts);
  // Network file systems may report a full disk only here.
  Status Close();

  uint64_t size() const { return size_; }
  // The errno of the call that failed, or 0.
  int error_number() const { return error_number_; }

 private:
  Status Fail();

  int descriptor_ = -1;
  int error_number_ = 0;
  bool will_be_synced_ = false;
  uint64_t size_ = 0;
  uint64_t written_back_ = 0;  // Bytes whose write-back has been started.
};

}  // namespace dataops

#endif  // CC_CORE_WRITE_OUTPUT_FILE_H_
