// A random subset of an exact size that needs no table. It is the filter of Selection by which
// `split` halves its records again and again. Splits depend on every detail.
#ifndef CC_CORE_LOAD_SAMPLE_H_
#define CC_CORE_LOAD_SAMPLE_H_

#include <cstdint>
#include <vector>

#include "cc/core/base/random.h"

namespace dataops {

// Divides a sequence in two so that each side has its share of any range, to within 1, as in
// Bresenham's algorithm. With 1 of 3 and a phase of 0, the items 2, 5, 8 and so on are the part's.
struct Proportion {
  uint64_t part = 0;
  uint64_t whole = 1;
  uint64_t phase = 0;  // Below `whole`.

  // How many of the first `count` belong to the part.
  uint64_t Among(uint64_t count) const { return (__uint128_t{part} * count + phase) / whole; }
  Proportion Rest() const { return {whole - part, whole, whole - 1 - phase}; }
};

// `chosen` of `size` records, or all the others. It is stratified: each group of 64 consecutive
// records gives its share, chosen at random. For 250 of 1,000, that is 16 of each group.
class Sample {
 public:
  Sample(uint64_t size, uint64_t chosen, uint64_t key, bool takes_others);

  // Replaces each number n with the n-th record of the sample, counted from 0.
  void Apply(std::vector<uint64_t>* numbers) const;

 private:
  uint64_t MaskOf(uint64_t group) const;

  uint64_t key_;
  bool takes_others_;
  Proportion chosen_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_SAMPLE_H_
