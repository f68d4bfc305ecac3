// A seeded permutation of [0, size) that needs no table, so that any position of a shuffle can be
// computed directly. All shuffles of `load` use it. Seeded orders depend on every detail.
#ifndef CC_CORE_LOAD_PERMUTATION_H_
#define CC_CORE_LOAD_PERMUTATION_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "cc/core/base/random.h"

namespace dataops {

// A Feistel network on the smallest power of two that is enough, applied again until the result is
// in range (cycle walking). For a size of 100 it permutes 0..127, and if 7 gives 113, it goes on
// with 113.
class Permutation {
 public:
  Permutation(uint64_t size, uint64_t key) : size_(size) {
    // Halves of very few bits would reach only some of the permutations.
    int bits = 6;
    while (bits < 63 && (uint64_t{1} << bits) < size) ++bits;
    low_bits_ = bits / 2;
    high_bits_ = bits - low_bits_;
    Random random(key);
    for (uint64_t& round_key : keys_) round_key = random.Next();
  }

  // Replaces each of `offsets` with its image. It takes many, since the CPU overlaps their work.
  void Apply(std::vector<uint64_t>* offsets) const {
    std::vector<size_t> outside(offsets->size());
    size_t count = outside.size();
    for (size_t i = 0; i < count; ++i) outside[i] = i;
    while (count > 0) {
      size_t kept = 0;
      for (size_t i = 0; i < count; ++i) {
        uint64_t& offset = (*offsets)[outside[i]];
        offset = Encrypt(offset);
        outside[kept] = outside[i];
        kept += offset >= size_;
      }
      count = kept;
    }
  }

 private:
  uint64_t Encrypt(uint64_t value) const {
    uint64_t high = value >> low_bits_, low = value - (high << low_bits_);
    for (size_t round = 0; round < keys_.size(); round += 2) {
      high ^= Mix(low + keys_[round]) >> (64 - high_bits_);
      low ^= Mix(high + keys_[round + 1]) >> (64 - low_bits_);
    }
    return high << low_bits_ | low;
  }

  uint64_t size_;
  int low_bits_;
  int high_bits_;
  std::array<uint64_t, 6> keys_;
};

// Seeds a different permutation for each pass.
struct ShuffleKey {
  uint64_t seed = 0;
  uint64_t first_pass = 0;
};

// Replaces ascending positions in repeated passes over `size` items with the items. With a size of
// 100, position 207 is item 7 of pass 2, or its image if there is a key.
inline void PermutePasses(uint64_t size, std::optional<ShuffleKey> shuffle_key,
                          std::vector<uint64_t>* positions) {
  std::vector<uint64_t> offsets;
  for (auto next = positions->begin(); next != positions->end();) {
    const uint64_t pass = *next / size;
    offsets.assign(next, std::lower_bound(next, positions->end(), (pass + 1) * size));
    for (uint64_t& offset : offsets) offset -= pass * size;
    if (shuffle_key)
      Permutation(size, HashPair(shuffle_key->seed, shuffle_key->first_pass + pass))
          .Apply(&offsets);
    next = std::copy(offsets.begin(), offsets.end(), next);
  }
}

}  // namespace dataops

#endif  // CC_CORE_LOAD_PERMUTATION_H_
