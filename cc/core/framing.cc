#include "cc/core/framing.h"

#include <cstring>

namespace dataops {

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
