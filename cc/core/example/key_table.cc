#include "cc/core/example/key_table.h"

#include <utility>

namespace dataops::example {

KeyTable::KeyTable(std::vector<std::string> keys) : keys_(std::move(keys)) {
  for (const std::string& key : keys_) digests_.push_back(DigestOf(key));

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
    size_t slot = Home(Hash(digests_[index], keys_[index]));
    for (; slots_[slot] != kAbsent; ++slot) ++distance;
    slots_[slot] = index;
  }
  return distance;
}

KeyTable::Digest KeyTable::DigestOf(std::string_view key) {
  if (key.size() >= 8) return DigestPadded(key);
  uint64_t word = 0;
  for (size_t i = 0; i < key.size(); ++i) word |= uint64_t{static_cast<uint8_t>(key[i])} << 8 * i;
  return {word, word, key.size()};
}

uint64_t KeyTable::Hash(const Digest& digest, std::string_view key) {
  uint64_t hash = Hash(digest);
  for (size_t i = 8; i + 8 < key.size(); i += 8) {
    hash = (hash ^ hash >> 29) * kGoldenRatio + Load<uint64_t>(key.data() + i);
  }
  return hash;
}

uint32_t KeyTable::Find(std::string_view key) const {
  const Digest digest = DigestOf(key);
  return Probe(digest, Hash(digest, key),
               [&](uint32_t index) { return key.size() <= kShortBytes || keys_[index] == key; });
}

}  // namespace dataops::example
