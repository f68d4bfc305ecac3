// A file's size and a hash of samples of its bytes. It leaves out path and time, so that it
// survives a copy. Indexes, graphs and checkpoints store it, and readers check it when they open a
// file.
//
// A file of 7 MiB + 8 KiB is sampled at 0, 1, ... 7 MiB, for 8 KiB each.
#ifndef CC_CORE_IO_FINGERPRINT_H_
#define CC_CORE_IO_FINGERPRINT_H_

#include <cstdint>

#include "cc/core/io/file.h"

namespace dataops {

struct Fingerprint {
  uint64_t size = 0;
  uint64_t hash = 0;  // Of all of a file up to 64 KiB, and of eight samples of a larger one.

  bool operator==(const Fingerprint& other) const {
    return size == other.size && hash == other.hash;
  }
};

// The fingerprint of the first `size` bytes of `file`.
Status TakeFingerprint(const File& file, uint64_t size, Fingerprint* fingerprint);

// Takes the same fingerprint from the bytes that a scan reads anyway. Thread-safe.
class Sampler {
 public:
  explicit Sampler(uint64_t size);

  void Offer(uint64_t offset, std::string_view bytes);
  // Reads the samples that were not offered.
  Status Finish(const File& file, Fingerprint* fingerprint);

 private:
  struct Sample {
    uint64_t offset = 0;
    size_t known_front = 0;  // Bytes seen at each end. Reads are seldom shorter than a sample.
    size_t known_back = 0;
  };

  const uint64_t size_;
  const size_t sample_bytes_;
  std::mutex mutex_;
  std::vector<Sample> samples_;
  std::string bytes_;  // Of all samples.
};

enum class Growth { kRefused, kAllowed };

// Fails with kFailedPrecondition if `file` is not what it was when `occasion`, such as "it was
// indexed".
Status CheckFingerprint(const File& file, const Fingerprint& expected, Growth growth,
                        const char* occasion);

inline Status CheckAsIndexed(const File& file, const Fingerprint& indexed) {
  return CheckFingerprint(file, indexed, Growth::kRefused, "it was indexed");
}

}  // namespace dataops

#endif  // CC_CORE_IO_FINGERPRINT_H_
