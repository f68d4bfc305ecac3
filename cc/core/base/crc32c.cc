#include "cc/core/base/crc32c.h"

#include <algorithm>
#include <array>

#include "cc/core/base/build_info.h"
#include "cc/core/base/crc_instructions.h"

#ifdef DATAOPS_WITH_ISAL
#include <isa-l/crc.h>
#endif

namespace dataops {
namespace {

constexpr uint32_t kPolynomial = 0x82f63b78;  // Bit 31 is the coefficient of x^0.

constexpr uint32_t TimesX(uint32_t value) { return (value >> 1) ^ (value & 1 ? kPolynomial : 0); }

constexpr uint32_t Multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = TimesX(b)) product ^= b & -(a >> 31);
  return product;
}

constexpr auto kByteTable = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = TimesX(table[byte]);
  }
  return table;
}();

// Entry k is x^(8 * 2^k): the factor that moves a CRC past 2^k bytes.
constexpr auto kShifts = [] {
  std::array<uint32_t, 64> shifts{uint32_t{1} << 23};
  for (size_t k = 1; k < shifts.size(); ++k) shifts[k] = Multiply(shifts[k - 1], shifts[k - 1]);
  return shifts;
}();

#ifdef DATAOPS_WITH_ISAL
// Below this, setting up ISA-L's parallel streams costs more than they gain.
constexpr size_t kShortestForIsal = 256;

uint32_t ExtendWithIsal(uint32_t crc, const char* data, size_t size) {
  while (size > 0) {
    const int part = static_cast<int>(std::min<size_t>(size, 1 << 30));
    crc = ~crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<char*>(data)), part, ~crc);
    data += part;
    size -= part;
  }
  return crc;
}
#endif

}  // namespace

uint32_t ExtendCrc32cPortably(uint32_t crc, const char* data, size_t size) {
  crc = ~crc;
  for (size_t i = 0; i < size; ++i) crc = kByteTable[(crc ^ data[i]) & 0xff] ^ (crc >> 8);
  return ~crc;
}

uint32_t ExtendCrc32c(uint32_t crc, const char* data, size_t size) {
#ifdef DATAOPS_WITH_ISAL
  if (size >= kShortestForIsal) return ExtendWithIsal(crc, data, size);
#endif
  return kHasCrcInstructions ? ExtendCrc32cWithInstructions(crc, data, size)
                             : ExtendCrc32cPortably(crc, data, size);
}

const char* Crc32cImplementation() {
#ifdef DATAOPS_WITH_ISAL
  constexpr bool kWithIsal = true;
#else
  constexpr bool kWithIsal = false;
#endif
  return kWithIsal ? "isa-l" : kHasCrcInstructions ? kCrcInstructions : "portable";
}

uint32_t RangeCrc32c::Of(const char* buffer, size_t begin, size_t end) {
  // crc(AB) = crc(A) * x^(8|B|) + crc(B), solved for crc(B).
  uint32_t before = Prefix(buffer, begin);
  for (size_t size = end - begin; size != 0; size &= size - 1) {
    before = Multiply(before, kShifts[__builtin_ctzll(size)]);
  }
  return before ^ Prefix(buffer, end);
}

uint32_t RangeCrc32c::Prefix(const char* buffer, size_t size) {
  constexpr size_t kStride = 256;
  if (prefixes_.empty()) prefixes_.push_back(0);
  while (prefixes_.size() <= size / kStride) {
    const char* const stride = buffer + (prefixes_.size() - 1) * kStride;
    prefixes_.push_back(ExtendCrc32c(prefixes_.back(), stride, kStride));
  }
  return ExtendCrc32c(prefixes_[size / kStride], buffer + size - size % kStride, size % kStride);
}

}  // namespace dataops
