#include "cc/core/load/mask.h"

#include "cc/core/load/range.h"

namespace dataops {

namespace {

constexpr size_t kWordsInGroup = 8;  // One cache line.

}  // namespace

Mask::Mask(std::string_view bits, uint64_t size) : words_(DivideUp(size, 64)) {
  if (size == 0) return;
  bits.copy(reinterpret_cast<char*>(words_.data()), bits.size());
  words_.back() &= ~uint64_t{0} >> (-size % 64);
  for (size_t word = 0; word < words_.size(); ++word) {
    if (word % kWordsInGroup == 0) before_.push_back(count_);
    count_ += __builtin_popcountll(words_[word]);
  }
}

void Mask::Apply(std::vector<uint64_t>* numbers) const {
  // The bits of words_[word] that remain, the lowest of which is number `next`. Numbers mostly
  // ascend in small steps, and then need no search.
  size_t word = 0;
  uint64_t rest = 0, next = UINT64_MAX;
  for (uint64_t& number : *numbers) {
    if (number < next || number - next >= static_cast<uint64_t>(__builtin_popcountll(rest))) {
      const size_t group = LastNotAbove(before_, number);
      next = before_[group];
      for (word = group * kWordsInGroup; next + __builtin_popcountll(words_[word]) <= number;
           ++word)
        next += __builtin_popcountll(words_[word]);
      rest = words_[word];
    }
    for (; next < number; ++next) rest &= rest - 1;
    number = word * 64 + __builtin_ctzll(rest);
  }
}

}  // namespace dataops
