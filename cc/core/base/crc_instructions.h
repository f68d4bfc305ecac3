// The CPU's CRC-32C instructions. They inline into functions marked DATAOPS_CRC_TARGET, which may
// run only if kHasCrcInstructions.
#ifndef CC_CORE_BASE_CRC_INSTRUCTIONS_H_
#define CC_CORE_BASE_CRC_INSTRUCTIONS_H_

#include <cstddef>
#include <cstdint>

#include "cc/core/base/bytes.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#endif

namespace dataops {

#if defined(__x86_64__)
#define DATAOPS_CRC_TARGET __attribute__((target("sse4.2")))
inline constexpr char kCrcInstructions[] = "sse4.2";
inline const bool kHasCrcInstructions = (__builtin_cpu_init(), __builtin_cpu_supports("sse4.2"));
DATAOPS_CRC_TARGET inline uint64_t CrcStep(uint64_t crc, uint64_t word) {
  return _mm_crc32_u64(crc, word);
}
DATAOPS_CRC_TARGET inline uint32_t CrcStep(uint32_t crc, uint32_t word) {
  return _mm_crc32_u32(crc, word);
}
DATAOPS_CRC_TARGET inline uint32_t CrcStep(uint32_t crc, uint8_t byte) {
  return _mm_crc32_u8(crc, byte);
}
#elif defined(__aarch64__)
#define DATAOPS_CRC_TARGET __attribute__((target("+crc")))
inline constexpr char kCrcInstructions[] = "armv8";
inline const bool kHasCrcInstructions = getauxval(AT_HWCAP) & HWCAP_CRC32;
DATAOPS_CRC_TARGET inline uint64_t CrcStep(uint64_t crc, uint64_t word) {
  return __crc32cd(crc, word);
}
DATAOPS_CRC_TARGET inline uint32_t CrcStep(uint32_t crc, uint32_t word) {
  return __crc32cw(crc, word);
}
DATAOPS_CRC_TARGET inline uint32_t CrcStep(uint32_t crc, uint8_t byte) {
  return __crc32cb(crc, byte);
}
#else
#error "only x86-64 and aarch64 are supported"
#endif

DATAOPS_CRC_TARGET inline uint32_t ExtendCrc32cWithInstructions(uint32_t crc, const char* data,
                                                                size_t size) {
  uint64_t wide = ~crc;
  for (; size >= 32; data += 32, size -= 32) {
    for (int i = 0; i < 32; i += 8) wide = CrcStep(wide, Load<uint64_t>(data + i));
  }
  for (; size >= 8; data += 8, size -= 8) wide = CrcStep(wide, Load<uint64_t>(data));
  crc = static_cast<uint32_t>(wide);
  if (size >= 4) crc = CrcStep(crc, Load<uint32_t>(data)), data += 4, size -= 4;
  for (; size > 0; ++data, --size) crc = CrcStep(crc, Load<uint8_t>(data));
  return ~crc;
}

}  // namespace dataops

#endif  // CC_CORE_BASE_CRC_INSTRUCTIONS_H_
