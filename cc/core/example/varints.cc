#include "cc/core/example/varints.h"

#include "cc/core/base/bytes.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace dataops::example {
namespace {

constexpr size_t kMaxVarintBytes = 10;

// Needs kMaxVarintBytes in `bytes`. Lengths up to eight take one path, as do nine and ten, because
// the lengths in a list of ids or hashes cannot be predicted.
inline bool DecodeOne(Cursor* bytes, int64_t* value) {
  const uint64_t word = Load<uint64_t>(bytes->at);
  const uint64_t ends = ~word & kVarintMarks;
  uint64_t bits = JoinVarint(word, ends);
  if (ends != 0) {
    bytes->at += __builtin_ctzll(ends) / 8 + 1;
  } else {
    const uint64_t rest = Load<uint16_t>(bytes->at + 8);
    if ((rest & 0x8080) == 0x8080) return false;
    const uint64_t has_tenth = rest >> 7 & 1;
    bits |= (rest & 0x7f) << 56 | (rest >> 8 & has_tenth) << 63;
    bytes->at += 9 + has_tenth;
  }
  *value = static_cast<int64_t>(bits);
  return true;
}

#if defined(__x86_64__)

// Row m moves the four bytes that begin at the k-th set bit of m into 32-bit lane k.
struct GatherTable {
  alignas(32) uint8_t rows[256][32] = {};

  constexpr GatherTable() {
    for (int starts = 0; starts < 256; ++starts) {
      int filled = 0;
      for (int start = 0; start < 8; ++start) {
        if ((starts >> start & 1) == 0) continue;
        for (int i = 0; i < 4; ++i) rows[starts][filled++] = static_cast<uint8_t>(start + i);
      }
    }
  }
};
constexpr GatherTable kGather;

// Decodes the varints, none longer than four bytes, that begin in at[0, 8) where `starts` has a
// bit. Reads 16 bytes and writes 8 values; returns the end of those that count.
__attribute__((target("avx2,popcnt"))) inline int64_t* DecodeGroup(const char* at, uint32_t starts,
                                                                   int64_t* values) {
  const __m256i high = _mm256_set1_epi8(-0x80);
  __m256i lanes = _mm256_shuffle_epi8(
      _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(at))),
      _mm256_load_si256(reinterpret_cast<const __m256i*>(kGather.rows[starts])));
  // Subtracting one sets every bit below the first end mark and leaves only later marks above it.
  const __m256i keep = _mm256_add_epi32(_mm256_andnot_si256(lanes, high), _mm256_set1_epi32(-1));
  lanes = _mm256_and_si256(_mm256_andnot_si256(high, lanes), keep);
  lanes = _mm256_maddubs_epi16(_mm256_set1_epi16(static_cast<int16_t>(0x8001)), lanes);
  lanes = _mm256_madd_epi16(lanes, _mm256_set1_epi32(0x40000001));
  __m256i* out = reinterpret_cast<__m256i*>(values);
  _mm256_storeu_si256(out, _mm256_cvtepu32_epi64(_mm256_castsi256_si128(lanes)));
  _mm256_storeu_si256(out + 1, _mm256_cvtepu32_epi64(_mm256_extracti128_si256(lanes, 1)));
  return values + __builtin_popcount(starts);
}

// Steps a fixed number of bytes, not a number of varints, so that no load waits for the last one.
__attribute__((target("avx2,popcnt"))) bool DecodeWithAvx2(Cursor bytes, int64_t* values,
                                                           size_t count) {
  constexpr ptrdiff_t kStep = 24;
  constexpr size_t kWindow = kStep + kMaxVarintBytes;
  int64_t* const values_end = values + count;
  while (bytes.size() >= kWindow && values_end - values >= kStep) {
    uint32_t first_starts = 1;
    uint32_t overhang = 0;  // The bytes at `bytes.at` that finish a varint already decoded.
    do {
      const uint32_t continues = static_cast<uint32_t>(
          _mm256_movemask_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes.at))));
      const uint32_t pairs = continues & continues >> 1;
      if ((pairs & pairs >> 2) != 0) break;
      const uint32_t starts = ~continues << 1 | first_starts;
      values = DecodeGroup(bytes.at, starts & 0xff, values);
      values = DecodeGroup(bytes.at + 8, starts >> 8 & 0xff, values);
      values = DecodeGroup(bytes.at + 16, starts >> 16 & 0xff, values);
      bytes.at += kStep;
      first_starts = starts >> kStep & 1;
      overhang = __builtin_ctz(starts >> kStep);
    } while (bytes.size() >= kWindow && values_end - values >= kStep);
    bytes.at += overhang;

    // Long varints come in runs, so the vector loop is not tried again at once.
    for (int i = 0; i < 16 && bytes.size() >= kMaxVarintBytes && values != values_end; ++i) {
      if (!DecodeOne(&bytes, values++)) return false;
    }
  }
  return DecodeVarintsPortably(bytes, values, static_cast<size_t>(values_end - values));
}

#endif  // defined(__x86_64__)

}  // namespace

size_t CountVarints(Cursor bytes) {
  size_t count = 0;
  while (!bytes.empty()) {
    // A one-byte sum lets the compiler count a whole vector of bytes at a time.
    const size_t chunk = std::min<size_t>(bytes.size(), 240);
    uint8_t ends = 0;
    for (size_t i = 0; i < chunk; ++i) ends += static_cast<int8_t>(bytes.at[i]) >= 0;
    count += ends;
    bytes.at += chunk;
  }
  return count;
}

bool DecodeVarintsPortably(Cursor bytes, int64_t* values, size_t count) {
  size_t i = 0;
  for (; i < count && bytes.size() >= kMaxVarintBytes; ++i) {
    if (!DecodeOne(&bytes, &values[i])) return false;
  }
  for (; i < count; ++i) {
    if (!bytes.Varint(&values[i])) return false;
  }
  return bytes.empty();
}

bool DecodeVarints(Cursor bytes, int64_t* values, size_t count) {
#if defined(__x86_64__)
  static const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt");
  if (has_avx2) return DecodeWithAvx2(bytes, values, count);
#endif
  return DecodeVarintsPortably(bytes, values, count);
}

}  // namespace dataops::example
