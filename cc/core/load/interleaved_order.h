// The order of shuffle="window": which records each window holds. WindowPlanner asks it. It uses
// the manifest alone, and seeded orders depend on every detail.
//
// Each epoch divides the files into *runs* of consecutive records, shuffles the runs and
// concatenates them. A compressed file is one run. Each pipeline has one range of the result, and
// divides that into up to 8 equal *streams*. A window takes the next records of every stream, so
// that even large compressed files get mixed, and shuffles them.
//
// Example: a pipeline has the offsets 0..999, in 2 streams, and a window holds 200 records. The
// first holds 0..99 and 500..599, and the second 100..199 and 600..699.
#ifndef CC_CORE_LOAD_INTERLEAVED_ORDER_H_
#define CC_CORE_LOAD_INTERLEAVED_ORDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/core/index/manifest.h"
#include "cc/core/load/permutation.h"
#include "cc/core/load/range.h"
#include "cc/core/load/schedule.h"

namespace dataops {

struct InterleavedWindow {
  Range batches;
  uint64_t first_offset = 0;  // Counted within the pipeline's range.
  std::vector<Range> slots;
  ShuffleKey shuffle_key;
};

// The manifest and the schedule must outlive it.
class InterleavedOrder {
 public:
  InterleavedOrder(const Manifest& manifest, const Schedule& schedule, uint64_t seed,
                   uint64_t window_bytes);

  // An epoch's steps are divided evenly into this many windows. One whose records are much larger
  // than the average is then halved until it fits.
  uint64_t windows() const { return windows_; }

  InterleavedWindow WindowAround(uint64_t batch);

 private:
  struct Run {
    size_t file = 0;
    uint64_t first = 0;  // From the file's start.
    uint64_t count = 0;
    uint64_t offset = 0;  // Of its first record, in this epoch's concatenation.
    uint64_t bytes_before = 0;
  };

  void ShuffleRuns(uint64_t epoch);
  const Run& RunAt(uint64_t offset) const;
  uint64_t BytesOf(size_t file, uint64_t records) const;
  uint64_t BytesIn(const std::vector<Range>& streams) const;
  std::vector<Range> StreamsOf(uint64_t first_step, uint64_t end_step) const;

  const Manifest& manifest_;
  const Schedule& schedule_;
  const uint64_t seed_;
  const uint64_t window_bytes_;
  uint64_t windows_;
  uint64_t streams_ = 1;
  std::optional<uint64_t> epoch_;  // The one that runs_ is shuffled for.
  std::vector<Run> runs_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_INTERLEAVED_ORDER_H_
