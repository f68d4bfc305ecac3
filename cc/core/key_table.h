// Finds a feature's column by its key, at a cost that does not depend on the order of the keys.
#ifndef CC_CORE_KEY_TABLE_H_
#define CC_CORE_KEY_TABLE_H_

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/bytes.h"
#include "cc/core/random.h"

namespace dataops::example {

class KeyTable {
 public:
  static constexpr uint32_t kAbsent = ~uint32_t{0};

  // Of equal keys, only the first is ever found.
  explicit KeyTable(std::vector<std::string> keys);

  // The index of `key`, or kAbsent.
  uint32_t Find(std::string_view key) const;

  // The same, faster, for a key at whose start eight bytes may be read even if it is shorter.
  uint32_t FindPadded(std::string_view key) const {
    const Digest digest = DigestPadded(key);
    for (size_t slot = Home(digest, key);; ++slot) {
      const uint32_t index = slots_[slot];
      if (index == kAbsent) return kAbsent;
      const Digest& known = digests_[index];
      if (known.head == digest.head && known.tail == digest.tail && known.size == digest.size &&
          (key.size() <= kDigestBytes || keys_[index] == key)) {
        return index;
      }
    }
  }

 private:
  static constexpr size_t kDigestBytes = 16;

  // A key's first and last eight bytes, which are all of it up to kDigestBytes.
  struct Digest {
    uint64_t head;
    uint64_t tail;
    uint64_t size;
  };

  static Digest DigestPadded(std::string_view key) {
    static constexpr uint64_t kLowBytes[] = {0,
                                             0xff,
                                             0xffff,
                                             0xffffff,
                                             0xffffffff,
                                             0xffffffffff,
                                             0xffffffffffff,
                                             0xffffffffffffff,
                                             0xffffffffffffffff};
    const size_t width = std::min<size_t>(key.size(), 8);
    return {Load<uint64_t>(key.data()) & kLowBytes[width],
            Load<uint64_t>(key.data() + key.size() - width) & kLowBytes[width], key.size()};
  }

  size_t Home(const Digest& digest, std::string_view key) const {
    uint64_t hash = digest.head * kGoldenRatio + digest.tail;
    if (__builtin_expect(key.size() > kDigestBytes, false)) {
      for (size_t i = 8; i + 8 < key.size(); i += 8) {
        hash = (hash ^ hash >> 29) * kGoldenRatio + Load<uint64_t>(key.data() + i);
      }
    }
    return hash * multiplier_ >> shift_;
  }

  // Fills the slots with `multiplier`, and returns how far the keys lie from home in all.
  size_t Place(uint64_t multiplier);

  std::vector<std::string> keys_;
  std::vector<Digest> digests_;
  std::vector<uint32_t> slots_;  // Linear probing. Spare slots at the end save wrapping around.
  uint64_t multiplier_ = 1;
  int shift_ = 0;
};

}  // namespace dataops::example

#endif  // CC_CORE_KEY_TABLE_H_
