#include "cc/core/crc32c.h"

#include <algorithm>
#include <array>

#include "cc/core/build_info.h"
#include "cc/core/bytes.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#endif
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

#if defined(__x86_64__)
#define DATAOPS_CRC_TARGET __attribute__((target("sse4.2")))
constexpr char kInstructions[] = "sse4.2";
const bool kHasInstructions = (__builtin_cpu_init(), __builtin_cpu_supports("sse4.2"));
DATAOPS_CRC_TARGET uint64_t Step(uint64_t crc, uint64_t word) { return _mm_crc32_u64(crc, word); }
DATAOPS_CRC_TARGET uint32_t Step(uint32_t crc, uint32_t word) { return _mm_crc32_u32(crc, word); }
DATAOPS_CRC_TARGET uint32_t Step(uint32_t crc, uint8_t byte) { return _mm_crc32_u8(crc, byte); }
#elif defined(__aarch64__)
#define DATAOPS_CRC_TARGET __attribute__((target("+crc")))
constexpr char kInstructions[] = "armv8";
const bool kHasInstructions = getauxval(AT_HWCAP) & HWCAP_CRC32;
DATAOPS_CRC_TARGET uint64_t Step(uint64_t crc, uint64_t word) { return __crc32cd(crc, word); }
DATAOPS_CRC_TARGET uint32_t Step(uint32_t crc, uint32_t word) { return __crc32cw(crc, word); }
DATAOPS_CRC_TARGET uint32_t Step(uint32_t crc, uint8_t byte) { return __crc32cb(crc, byte); }
#else
#error "only x86-64 and aarch64 are supported"
#endif

DATAOPS_CRC_TARGET uint32_t ExtendWithInstructions(uint32_t crc, const char* data, size_t size) {
  uint64_t wide = ~crc;
  for (; size >= 32; data += 32, size -= 32) {
    for (int i = 0; i < 32; i += 8) wide = Step(wide, Load<uint64_t>(data + i));
  }
  for (; size >= 8; data += 8, size -= 8) wide = Step(wide, Load<uint64_t>(data));
  crc = static_cast<uint32_t>(wide);
  if (size >= 4) crc = Step(crc, Load<uint32_t>(data)), data += 4, size -= 4;
  for (; size > 0; ++data, --size) crc = Step(crc, Load<uint8_t>(data));
  return ~crc;
}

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
  return kHasInstructions ? ExtendWithInstructions(crc, data, size)
                          : ExtendCrc32cPortably(crc, data, size);
}

const char* Crc32cImplementation() {
#ifdef DATAOPS_WITH_ISAL
  constexpr bool kWithIsal = true;
#else
  constexpr bool kWithIsal = false;
#endif
  return kWithIsal ? "isa-l" : kHasInstructions ? kInstructions : "portable";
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
