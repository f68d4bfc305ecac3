// Says which part of `split(by=)` each record belongs to. Python calls it for the files that it has
// no answer for yet, and makes a Mask of the result.
//
// This is version 1 of the rule, and splits depend on every detail. A record's *point* starts as
// the seed. Each value of its feature in turn replaces it with HashPair(point, word), where the
// word is an integer itself, a float's 32 bits, or for bytes their length << 32 | their CRC-32C.
// With no feature, the record is the one value. Equal CRCs only put two values in the same part.
//
// Example: the fractions 0.75 and 0.25 give the one bound 0xc000000000000000. A point below it is
// in part 0, and any other in part 1.
#ifndef CC_CORE_LOAD_SPLIT_BY_VALUE_H_
#define CC_CORE_LOAD_SPLIT_BY_VALUE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/index/index_store.h"
#include "cc/core/index/manifest.h"

namespace dataops {

struct SplitRule {
  // In place of a part.
  static constexpr uint16_t kDamaged = 0xffff, kNoValue = 0xfffe;

  std::optional<std::string> feature;  // Of an Example, or of a SequenceExample's context.
  uint64_t seed = 0;
  std::vector<uint64_t> bounds;  // The first point of each part but the first. They ascend.
};

// Reads all records on the process's threads, and gives a part for each slot of `manifest`.
Status AssignParts(FileSystemRef files, const std::shared_ptr<const Manifest>& manifest,
                   IndexOptions index, const SplitRule& rule, const Cancelled& cancelled,
                   std::vector<uint16_t>* parts);

}  // namespace dataops

#endif  // CC_CORE_LOAD_SPLIT_BY_VALUE_H_
