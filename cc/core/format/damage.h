// How damaged ranges of a file are described, and whether a reader raises or skips them. The
// Scanner and the Gatherer find them, and RecordReader and the Loader apply the user's
// DamagePolicy.
#ifndef CC_CORE_FORMAT_DAMAGE_H_
#define CC_CORE_FORMAT_DAMAGE_H_

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "cc/core/format/compression.h"

namespace dataops {

// Bytes [begin, end) of the uncompressed stream hold no usable record. A file is a sequence of
// *slots*: each is one intact record or one Damage, and "record n" in a message is slot n.
struct Damage {
  uint64_t begin = 0;
  uint64_t end = 0;
  std::string cause;
  bool is_one_record = false;    // Otherwise nobody knows how many records were there.
  bool is_other_format = false;  // The whole file is of another format, and is never skipped.
};

// The causes that more than one reader gives.
inline constexpr char kBadHeader[] = "corrupt record header (its length checksum does not match)";
std::string BadPayload(uint32_t computed, uint32_t stored);
std::string TooLong(uint64_t length, uint64_t max_record_bytes);

// The kDataLoss error for `damage`. `slot` is counted from byte `counted_from`.
Status DamageError(const std::string& path, Compression compression, uint64_t slot,
                   const Damage& damage, uint64_t counted_from = 0);

using Warn = std::function<void(const std::string&)>;

// Implements `on_corruption` and `max_corruptions` for one iterator.
class DamagePolicy {
 public:
  DamagePolicy() = default;  // Raises.
  DamagePolicy(uint64_t max_ranges, Warn warn) : max_ranges_(max_ranges), warn_(std::move(warn)) {}

  bool skips() const { return warn_ != nullptr; }
  // Gives OK if the damage at byte `begin` of `path` is to be skipped, and otherwise `error`.
  Status Apply(const std::string& path, uint64_t begin, const Status& error);

 private:
  uint64_t max_ranges_ = 0;
  Warn warn_;
  std::set<std::pair<std::string, uint64_t>> skipped_;  // A range counts once, not once an epoch.
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_DAMAGE_H_
