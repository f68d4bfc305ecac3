#include "cc/core/format/framing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "cc/core/base/block.h"
#include "cc/core/base/crc_instructions.h"

namespace dataops {
namespace {

// The CRC instruction takes three cycles, but a new one can start in each.
constexpr size_t kAtOnce = 3;

DATAOPS_CRC_TARGET __attribute__((flatten)) const char* TakeInterleaved(
    const char* first, const char* limit, const char* end, uint64_t longest,
    std::vector<std::string_view>* payloads) {
  for (;;) {
    const char* records[kAtOnce];
    const char* next = first;
    uint64_t shared = longest, crcs[kAtOnce];
#pragma GCC unroll 3
    for (size_t i = 0; i < kAtOnce; ++i) {
      if (next >= limit || end - next < static_cast<ptrdiff_t>(kFramingBytes)) return first;
      const uint64_t length = PayloadLength(next);
      if (length > longest || length > end - next - kFramingBytes) return first;
      records[i] = std::exchange(next, next + length + kFramingBytes);
      shared = std::min(shared, length);
      crcs[i] = 0xffffffff;
    }
    size_t done = 0;
    for (; done + 16 <= shared; done += 16) {
      __builtin_prefetch(next + kAtOnce * done);  // The CPU cannot predict interleaved reads.
#pragma GCC unroll 3
      for (size_t i = 0; i < kAtOnce; ++i) {
        const char* const words = records[i] + kHeaderBytes + done;
        crcs[i] = CrcStep(CrcStep(crcs[i], Load<uint64_t>(words)), Load<uint64_t>(words + 8));
      }
    }
    uint32_t wrong = 0;
#pragma GCC unroll 3
    for (size_t i = 0; i < kAtOnce; ++i) {
      const uint64_t length = PayloadLength(records[i]);
      const char* const rest = records[i] + kHeaderBytes + done;
      wrong |= MaskCrc(~CrcStep(uint64_t{0xffffffff}, length)) ^ Load<uint32_t>(records[i] + 8);
      wrong |= MaskCrc(ExtendCrc32cWithInstructions(~crcs[i], rest, length - done)) ^
               StoredChecksum(records[i]);
    }
    if (wrong != 0) return first;
#pragma GCC unroll 3
    for (const char* const record : records) {
      const std::string_view payload = Payload(record);
      payloads->push_back(payload);
      TerminateInPlace(payload);
    }
    first = next;
  }
}

}  // namespace

const char* TakeShortRecords(const char* record, const char* limit, const char* end,
                             uint64_t longest, std::vector<std::string_view>* payloads) {
  constexpr uint64_t kLongestShortRecord = 4096;
  if (!kHasCrcInstructions) return record;
  return TakeInterleaved(record, limit, end, std::min(longest, kLongestShortRecord), payloads);
}

const char* FindHeader(const char* begin, const char* end) {
  // The top byte of any possible length is zero, and memchr finds those quickly.
  constexpr size_t kTopByte = 7;
  while (end - begin >= static_cast<ptrdiff_t>(kHeaderBytes)) {
    if (begin[kTopByte] != 0) {
      const void* zero = std::memchr(begin + kTopByte, 0, end - begin - kHeaderBytes + 1);
      if (zero == nullptr) break;
      begin = static_cast<const char*>(zero) - kTopByte;
    }
    if (PayloadLength(begin) < kImpossibleLength && HeaderIsIntact(begin)) return begin;
    ++begin;
  }
  return nullptr;
}

void AppendRecord(std::string_view payload, std::string* out) {
  Append<uint64_t>(out, payload.size());
  Append(out, Checksum(out->data() + out->size() - 8, 8));
  out->append(payload);
  Append(out, Checksum(payload.data(), payload.size()));
}

}  // namespace dataops
