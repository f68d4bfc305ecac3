#include "cc/core/load/sample.h"

#include <algorithm>
#include <array>

namespace dataops {

namespace {

constexpr uint64_t kGroup = 64;

}  // namespace

Sample::Sample(uint64_t size, uint64_t chosen, uint64_t key, bool takes_others)
    : key_(key), takes_others_(takes_others), chosen_{chosen, size, Reduce(Mix(key), size)} {}

uint64_t Sample::MaskOf(uint64_t group) const {
  const uint64_t begin = group * kGroup, size = std::min(kGroup, chosen_.whole - begin);
  const uint64_t chosen = chosen_.Among(begin + size) - chosen_.Among(begin);
  const bool draws_others = 2 * chosen > size;
  // Floyd's algorithm (Bentley and Floyd, 1987) takes one draw for each member.
  Random random(HashPair(key_, group));
  uint64_t mask = 0;
  for (uint64_t last = draws_others ? chosen : size - chosen; last < size; ++last) {
    const uint64_t drawn = random.Below(last + 1);
    mask |= uint64_t{1} << (mask >> drawn & 1 ? last : drawn);
  }
  return draws_others == takes_others_ ? mask : ~mask & ~uint64_t{0} >> (kGroup - size);
}

void Sample::Apply(std::vector<uint64_t>* numbers) const {
  const Proportion taken = takes_others_ ? chosen_.Rest() : chosen_;
  std::array<uint8_t, kGroup> members{};
  uint64_t group = 0, before = 0, count = 0;
  for (uint64_t& number : *numbers) {
    if (number - before >= count) {
      group = (__uint128_t{number + 1} * taken.whole - taken.phase - 1) / taken.part / kGroup;
      before = taken.Among(group * kGroup);
      count = 0;
      for (uint64_t mask = MaskOf(group); mask != 0; mask &= mask - 1)
        members[count++] = __builtin_ctzll(mask);
    }
    number = group * kGroup + members[number - before];
  }
}

}  // namespace dataops
