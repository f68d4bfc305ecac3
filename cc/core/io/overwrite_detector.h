// Notices that an open local file has been overwritten in place, as by `cp new old`. The new
// records have valid checksums, so nothing else would. LocalFile calls it after each read.
//
// Usually that costs one statx(), which finds the size and times as they were. If they differ:
//   smaller                                   an error
//   same size, and written to                 an error
//   larger, or only touched, linked, renamed  fine, if the first 64 KiB that were read from it
//                                             still read the same
#ifndef CC_CORE_IO_OVERWRITE_DETECTOR_H_
#define CC_CORE_IO_OVERWRITE_DETECTOR_H_

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "cc/core/io/file.h"

namespace dataops {

// Thread-safe.
class OverwriteDetector {
 public:
  explicit OverwriteDetector(const struct stat& opened);

  // Fails if the bytes that `requests` have just read may not be those of the file as it was
  // opened. The kernel sets the times before it changes a byte, so asking afterwards is enough.
  Status Check(int descriptor, const ReadRequest* requests, size_t count);

 private:
  struct Sample {
    uint64_t offset;
    size_t size;
    uint32_t crc;
  };

  Status Examine(int descriptor);
  bool SamplesMatch(int descriptor) const;
  void AddSamples(const ReadRequest* requests, size_t count);

  const uint64_t size_;
  std::atomic<uint64_t> accepted_;  // A hash of the latest size and times that proved harmless.
  std::atomic<size_t> bytes_to_sample_ = 64 << 10;

  std::mutex mutex_;
  uint64_t modified_;  // A hash of the modification time in `accepted_`.
  std::vector<Sample> samples_;
  Status failure_;
};

inline Status ChangedSinceOpened() {
  return Status(Code::kFailedPrecondition, "the file has changed since it was opened");
}

}  // namespace dataops

#endif  // CC_CORE_IO_OVERWRITE_DETECTOR_H_
