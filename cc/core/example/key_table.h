// Finds a feature's column by its key, at a cost that does not depend on the order of the keys.
#ifndef CC_CORE_EXAMPLE_KEY_TABLE_H_
#define CC_CORE_EXAMPLE_KEY_TABLE_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/base/random.h"

namespace dataops::example {

class KeyTable {
 public:
  static constexpr uint32_t kAbsent = ~uint32_t{0};
  static constexpr size_t kShortBytes = 16;

  // Of equal keys, only the first is ever found.
  explicit KeyTable(std::vector<std::string> keys);

  // The index of `key`, or kAbsent.
  uint32_t Find(std::string_view key) const;

  // The same, faster, for a key of at most kShortBytes at whose start eight bytes may be read.
  uint32_t FindShort(std::string_view key) const {
    const Digest digest = DigestPadded(key);
    return Probe(digest, Hash(digest), [](uint32_t) { return true; });
  }

 private:
  // A key's first and last eight bytes, which are all of it up to kShortBytes.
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

  static Digest DigestOf(std::string_view key);
  static uint64_t Hash(const Digest& digest) { return digest.head * kGoldenRatio + digest.tail; }
  static uint64_t Hash(const Digest& digest, std::string_view key);
  size_t Home(uint64_t hash) const { return hash * multiplier_ >> shift_; }

  template <typename Confirm>
  uint32_t Probe(const Digest& digest, uint64_t hash, Confirm confirm) const {
    for (size_t slot = Home(hash);; ++slot) {
      const uint32_t index = slots_[slot];
      if (index == kAbsent) return kAbsent;
      const Digest& known = digests_[index];
      const bool same =
          known.head == digest.head && known.tail == digest.tail && known.size == digest.size;
      if (__builtin_expect(same && confirm(index), true)) return index;
    }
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

#endif  // CC_CORE_EXAMPLE_KEY_TABLE_H_
