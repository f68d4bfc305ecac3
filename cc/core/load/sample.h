// An exact random part of some records that needs no table. Splits depend on every detail.
#ifndef CC_CORE_LOAD_SAMPLE_H_
#define CC_CORE_LOAD_SAMPLE_H_

#include <cstdint>
#include <vector>

#include "cc/core/base/random.h"

namespace dataops {

// Divides a line between two sides so that each has its share, within 1, of every shard.
struct Proportion {
  uint64_t part = 0;
  uint64_t whole = 1;
  uint64_t phase = 0;  // Below `whole`.

  // How many of the first `count` belong to the part.
  uint64_t Among(uint64_t count) const { return (__uint128_t{part} * count + phase) / whole; }
  Proportion Rest() const { return {whole - part, whole, whole - 1 - phase}; }
};

// `chosen` of `size` records, or all the others. Every 64 neighbours give their share, and chance
// decides which of them.
class Sample {
 public:
  Sample(uint64_t size, uint64_t chosen, uint64_t key, bool takes_others);

  // Replaces each number with the record that has so many of the sample before it.
  void Apply(std::vector<uint64_t>* numbers) const;

 private:
  uint64_t MaskOf(uint64_t group) const;

  uint64_t key_;
  bool takes_others_;
  Proportion chosen_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_SAMPLE_H_
