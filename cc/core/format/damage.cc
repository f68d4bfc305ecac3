#include "cc/core/format/damage.h"

#include "cc/core/base/stats.h"

namespace dataops {

std::string BadPayload(uint32_t computed, uint32_t stored) {
  return Concat("corrupt payload (its checksum is 0x", std::hex, computed, ", the file says 0x",
                stored, ")");
}

std::string TooLong(uint64_t length, uint64_t max_record_bytes) {
  return Concat("its length of ", length, " bytes is above max_record_bytes (", max_record_bytes,
                ")");
}

Status DamageError(const std::string& path, Compression compression, uint64_t slot,
                   const Damage& damage, uint64_t counted_from) {
  return Error(
      Code::kDataLoss, path, ": record ", slot,
      counted_from > 0 ? Concat(" (counted from byte ", counted_from, ")") : "", " at byte ",
      damage.begin, compression == Compression::kNone ? "" : " of the uncompressed data", ": ",
      damage.cause,
      damage.end > damage.begin ? Concat("; bytes ", damage.begin, " to ", damage.end, " are lost")
                                : "");
}

Status DamagePolicy::Apply(const std::string& path, uint64_t begin, const Status& error) {
  Count(Stat::kDamagedRanges);
  if (!skips()) return error;
  if (skipped_.count({path, begin}) > 0) return {};
  if (skipped_.size() >= max_ranges_) {
    return Error(error.code(), "more than max_corruptions=", max_ranges_,
                 " ranges are damaged: ", error.message());
  }
  skipped_.emplace(path, begin);
  warn_("Skipping damaged data: " + error.message());
  return {};
}

}  // namespace dataops
