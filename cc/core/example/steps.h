// Reads the Features of a serialized FeatureList, which are called steps. Most are so small that
// mispredicted branches would be the main cost.
#ifndef CC_CORE_EXAMPLE_STEPS_H_
#define CC_CORE_EXAMPLE_STEPS_H_

#include <cstddef>
#include <cstdint>

#include "cc/core/base/bytes.h"
#include "cc/core/example/feature_list.h"
#include "cc/core/example/varints.h"

namespace dataops::example {

// Opens the next step. One with no kind has no values. As in TensorFlow, the step after it is taken
// to begin where its values end.
bool OpenAnyStep(Cursor* steps, Kind kind, List* list);

// The same. It recognises the usual small step by one comparison: three tags, each with a length.
inline bool OpenStep(Cursor* steps, Kind kind, List* list) {
  constexpr size_t kHeaderBytes = 6;
  if (__builtin_expect(steps->size() > kHeaderBytes, true)) {
    const char* const at = steps->at;
    const uint32_t size = static_cast<uint8_t>(at[5]);
    const uint32_t empty = kDelimited1 + (2 << 8) + (static_cast<uint32_t>(kind) << 16);
    const uint32_t header = Load<uint32_t>(at);
    if (__builtin_expect(size <= 123 && header == empty + (size + 2) * 0x01000100 &&
                             at[4] == kDelimited1 && kHeaderBytes + size <= steps->size(),
                         true)) {
      steps->at = at + kHeaderBytes + size;
      *list = {{at + (kind != Kind::kBytes ? kHeaderBytes : 4), steps->at}, kind != Kind::kBytes};
      return true;
    }
    if (header == empty) {
      steps->at = at + sizeof header;
      *list = {{steps->at, steps->at}};
      return true;
    }
  }
  // Copies, so that the caller's can stay in registers.
  Cursor rest = *steps;
  List found;
  const bool opened = OpenAnyStep(&rest, kind, &found);
  *steps = rest;
  *list = found;
  return opened;
}

// Whether the integers of a step fit in a word. They can be loaded as one that ends with them,
// since at least eight bytes of its record come before a step.
inline bool IsShortRun(const List& list) { return list.packed && list.bytes.size() - 1 < 8; }

inline uint64_t LoadShortRun(Cursor run) {
  return Load<uint64_t>(run.end - 8) >> (64 - 8 * run.size());
}

// CountValues, for a step.
inline size_t CountStepValues(List list, Kind kind) {
  if (list.bytes.empty()) return 0;
  if (kind != Kind::kInt64 || !IsShortRun(list)) return CountValues(list, kind);
  constexpr uint64_t kLowBits = 0x0101010101010101;
  return list.bytes.size() - ((LoadShortRun(list.bytes) >> 7 & kLowBits) * kLowBits >> 56);
}

// ReadInt64s, for a short run.
inline bool ReadShortRun(Cursor run, int64_t* values, size_t count) {
  uint64_t word = LoadShortRun(run);
  size_t used = 0;
  for (size_t i = 0; i < count; ++i) {
    const uint64_t ends = ~word & kVarintMarks;
    if (ends == 0) return false;
    values[i] = JoinVarint(word, ends);
    const int last_bit = __builtin_ctzll(ends);
    word = word >> last_bit >> 1;
    used += last_bit + 1;
  }
  return used == 8 * run.size();
}

}  // namespace dataops::example

#endif  // CC_CORE_EXAMPLE_STEPS_H_
