#include "cc/core/key_table.h"

#include <utility>

namespace dataops::example {
namespace {

using Padding = char[8];

std::string_view Padded(std::string_view key, Padding& padding) {
  if (key.size() >= sizeof padding) return key;
  std::memset(padding, 0, sizeof padding);
  key.copy(padding, key.size());
  return {padding, key.size()};
}

}  // namespace

KeyTable::KeyTable(std::vector<std::string> keys) : keys_(std::move(keys)) {
  Padding padding;
  for (const std::string& key : keys_) digests_.push_back(DigestPadded(Padded(key, padding)));

  // A second probe is a mispredicted branch. In a sparse table, a few tries usually find a
  // multiplier with which no key needs one, and keys that were not asked for seldom meet any.
  int bits = 8;
  while ((size_t{1} << bits) < 8 * keys_.size()) ++bits;
  shift_ = 64 - bits;
  slots_.resize((size_t{1} << bits) + keys_.size());
  Random random(0);
  std::pair<size_t, uint64_t> best(~size_t{0}, 1);
  for (int attempt = 0; attempt < 32 && best.first > 0; ++attempt) {
    const uint64_t multiplier = random.Next() | 1;
    best = std::min(best, {Place(multiplier), multiplier});
  }
  Place(best.second);
}

size_t KeyTable::Place(uint64_t multiplier) {
  multiplier_ = multiplier;
  std::fill(slots_.begin(), slots_.end(), kAbsent);
  size_t distance = 0;
  for (uint32_t index = 0; index < keys_.size(); ++index) {
    size_t slot = Home(digests_[index], keys_[index]);
    for (; slots_[slot] != kAbsent; ++slot) ++distance;
    slots_[slot] = index;
  }
  return distance;
}

uint32_t KeyTable::Find(std::string_view key) const {
  Padding padding;
  return FindPadded(Padded(key, padding));
}

}  // namespace dataops::example
