// A subset with one bit for each record. It is the filter of Selection for a boolean mask and for
// `split(by=)`.
//
// Example: the bits 0 1 1 0 1 keep the records 1, 2 and 4, so number 2 becomes 4.
#ifndef CC_CORE_LOAD_MASK_H_
#define CC_CORE_LOAD_MASK_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace dataops {

class Mask {
 public:
  // Record n is bit n % 8 of byte n / 8. `bits` has just enough bytes for `size` records.
  Mask(std::string_view bits, uint64_t size);

  uint64_t count() const { return count_; }
  // Replaces each number n with the n-th record that is kept, counted from 0.
  void Apply(std::vector<uint64_t>* numbers) const;

 private:
  std::vector<uint64_t> words_;
  std::vector<uint64_t> before_;  // For each group of words, how many records are kept before it.
  uint64_t count_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_MASK_H_
