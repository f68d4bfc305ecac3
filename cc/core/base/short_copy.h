// Copies strings that are mostly a few bytes long, for which a call of memcpy is most of the cost.
#ifndef CC_CORE_BASE_SHORT_COPY_H_
#define CC_CORE_BASE_SHORT_COPY_H_

#include <cstring>
#include <string_view>

namespace dataops {

// Touches no byte outside either range. 11 bytes are two moves of 8, from 0 and from 3.
inline void CopyShort(std::string_view from, char* to) {
  const size_t size = from.size();
  const auto copy_both_ends = [&](size_t bytes) {
    std::memcpy(to, from.data(), bytes);
    std::memcpy(to + size - bytes, from.data() + size - bytes, bytes);
  };
  if (size > 16) {
    std::memcpy(to, from.data(), size);
  } else if (size >= 8) {
    copy_both_ends(8);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size > 0) {
    copy_both_ends(1);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace dataops

#endif  // CC_CORE_BASE_SHORT_COPY_H_
