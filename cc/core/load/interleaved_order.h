// The order of shuffle="window". It uses the manifest alone, and seeded orders depend on every
// detail.
//
// An epoch lays *runs* of consecutive records end to end, shuffled. Each pipeline owns one shard
// of that line. A *window* holds the records of some whole steps, and takes them from several
// *streams* of the shard at once, so that even large compressed files get mixed.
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
  uint64_t first_offset = 0;  // Among the pipeline's own.
  std::vector<Range> slots;
  ShuffleKey shuffle_key;
};

// The manifest and the schedule must outlive it.
class InterleavedOrder {
 public:
  InterleavedOrder(const Manifest& manifest, const Schedule& schedule, uint64_t seed,
                   uint64_t window_bytes);

  // An epoch's steps are cut evenly into *spans*. A span is one window, or several if its records
  // are much larger than the average.
  uint64_t spans() const { return spans_; }

  InterleavedWindow WindowAround(uint64_t batch);

 private:
  struct Run {
    size_t file = 0;
    uint64_t first = 0;  // From the file's start.
    uint64_t count = 0;
    uint64_t offset = 0;  // Of its first record, in this epoch's line.
    uint64_t bytes_before = 0;
  };

  void LayOut(uint64_t epoch);
  const Run& RunAt(uint64_t offset) const;
  uint64_t BytesOf(size_t file, uint64_t records) const;
  uint64_t BytesIn(const std::vector<Range>& streams) const;
  std::vector<Range> StreamsOf(uint64_t first_step, uint64_t end_step) const;

  const Manifest& manifest_;
  const Schedule& schedule_;
  const uint64_t seed_;
  const uint64_t window_bytes_;
  uint64_t spans_;
  uint64_t streams_ = 1;
  std::optional<uint64_t> epoch_;  // The one that runs_ is laid out for.
  std::vector<Run> runs_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_INTERLEAVED_ORDER_H_
