// Rounds a float to the bits of a float16 or a bfloat16: to the nearest, and ties to even. There
// are no branches, so that loops over these become vector instructions.
#ifndef CC_CORE_DECODE_HALF_FLOATS_H_
#define CC_CORE_DECODE_HALF_FLOATS_H_

#include <cstdint>

#include "cc/core/base/bytes.h"

namespace dataops::decode {

inline uint32_t SelectBits(bool condition, uint32_t yes, uint32_t no) {
  const uint32_t mask = -static_cast<uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

inline uint16_t ToBfloat16(float value) {
  const uint32_t bits = Load<uint32_t>(&value);
  const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  return SelectBits(is_nan, bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline uint16_t ToFloat16(float value) {
  constexpr uint32_t kSmallestNormal = 113 << 23, kTooLarge = 143 << 23, kOneHalf = 126 << 23;
  const uint32_t bits = Load<uint32_t>(&value), size = bits & 0x7fffffff;
  const uint32_t normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  // Beside 0.5 a float's last bit is worth 2^-24, as a subnormal's is, so the addition rounds.
  const float sum = Load<float>(&size) + 0.5f;
  const uint32_t finite =
      SelectBits(size < kSmallestNormal, Load<uint32_t>(&sum) - kOneHalf, normal);
  const uint32_t beyond = SelectBits(size > 0x7f800000, 0x7e00, 0x7c00);
  return SelectBits(size < kTooLarge, finite, beyond) | (bits >> 16 & 0x8000);
}

}  // namespace dataops::decode

#endif  // CC_CORE_DECODE_HALF_FLOATS_H_
