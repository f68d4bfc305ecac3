// Hashing and random numbers. Seeded orders and stored indexes depend on every constant here, so
// none may change; the standard library's distributions differ between implementations.
#ifndef CC_CORE_BASE_RANDOM_H_
#define CC_CORE_BASE_RANDOM_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace dataops {

// The output function of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that avalanches.
inline uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// Hashes the pair, because a sum would let neighbouring seeds share their epochs.
inline uint64_t HashPair(uint64_t first, uint64_t second) {
  return Mix(Mix(first + kGoldenRatio) ^ second);
}

// floor(a * b / c) without overflow in the product.
inline uint64_t Scale(uint64_t a, uint64_t b, uint64_t c) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b / c);
}

// Maps a uniform 64-bit value into [0, bound).
inline uint64_t Reduce(uint64_t value, uint64_t bound) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(value) * bound >> 64);
}

// SplitMix64. `Random(other.state())` continues the sequence of `other`.
class Random {
 public:
  explicit Random(uint64_t state) : state_(state) {}

  uint64_t Next() { return Mix(state_ += kGoldenRatio); }
  uint64_t Below(uint64_t bound) { return Reduce(Next(), bound); }
  double Fraction() { return static_cast<double>(Next() >> 11) * 0x1p-53; }  // In [0, 1).
  uint64_t state() const { return state_; }

  template <typename T>
  void Shuffle(std::vector<T>* items) {
    for (size_t i = items->size(); i > 1; --i) std::swap((*items)[i - 1], (*items)[Below(i)]);
  }

 private:
  uint64_t state_;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_RANDOM_H_
