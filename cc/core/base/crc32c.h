// CRC-32C, with the fastest implementation that this CPU offers.
#ifndef CC_CORE_BASE_CRC32C_H_
#define CC_CORE_BASE_CRC32C_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dataops {

// The CRC of the bytes that gave `crc`, followed by these.
uint32_t ExtendCrc32c(uint32_t crc, const char* data, size_t size);
uint32_t ExtendCrc32cPortably(uint32_t crc, const char* data, size_t size);

inline uint32_t Crc32c(const char* data, size_t size) { return ExtendCrc32c(0, data, size); }

// CRCs of overlapping ranges of one buffer, each in near-constant time after one pass over it.
// This keeps recovery linear when a damaged range holds many headers that claim long payloads.
class RangeCrc32c {
 public:
  // `buffer` must start with the same bytes in every call until the next Reset.
  uint32_t Of(const char* buffer, size_t begin, size_t end);
  void Reset() { prefixes_.clear(); }

 private:
  uint32_t Prefix(const char* buffer, size_t size);

  std::vector<uint32_t> prefixes_;  // Entry i covers the first i strides.
};

}  // namespace dataops

#endif  // CC_CORE_BASE_CRC32C_H_
