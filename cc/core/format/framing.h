// The layout of one record, for all code that reads or writes records:
//   length (8 bytes), its checksum (4), the payload, its checksum (4)
// A payload of 5 bytes thus takes 21. A checksum is a CRC-32C, masked as TensorFlow does it.
#ifndef CC_CORE_FORMAT_FRAMING_H_
#define CC_CORE_FORMAT_FRAMING_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/base/crc32c.h"

namespace dataops {

inline constexpr size_t kHeaderBytes = 12;
inline constexpr size_t kFramingBytes = 16;
// No file or record is this long, which keeps sums of offsets and lengths far from overflow.
inline constexpr uint64_t kImpossibleLength = uint64_t{1} << 48;
inline constexpr uint64_t kDefaultMaxRecordBytes = uint64_t{1} << 31;

inline uint32_t MaskCrc(uint32_t crc) { return ((crc >> 15) | (crc << 17)) + 0xa282ead8; }
inline uint32_t Checksum(const char* data, size_t size) { return MaskCrc(Crc32c(data, size)); }

// These take the address of a record's first byte.
inline uint64_t PayloadLength(const char* record) { return Load<uint64_t>(record); }
inline bool HeaderIsIntact(const char* record) {
  return Checksum(record, 8) == Load<uint32_t>(record + 8);
}
inline uint32_t StoredChecksum(const char* record) {
  return Load<uint32_t>(record + kHeaderBytes + PayloadLength(record));
}
inline std::string_view Payload(const char* record) {
  return {record + kHeaderBytes, PayloadLength(record)};
}
inline uint32_t PayloadChecksum(const char* record) {
  return Checksum(record + kHeaderBytes, PayloadLength(record));
}

// The first intact header that lies wholly in [begin, end), or null.
const char* FindHeader(const char* begin, const char* end);

// Appends the payloads of the intact records of up to `longest` bytes that follow each other from
// `record`, start before `limit` and end by `end`. Returns where it stopped, which may be early: it
// is a shortcut for short records. A NUL takes the place of each one's checksum.
const char* TakeShortRecords(const char* record, const char* limit, const char* end,
                             uint64_t longest, std::vector<std::string_view>* payloads);

void AppendRecord(std::string_view payload, std::string* out);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_FRAMING_H_
