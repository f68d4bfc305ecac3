// Decides which records are in memory together when `load` reads sequentially. It uses the
// manifest alone, and seeded orders depend on every detail.
//
// An epoch lays *runs* of consecutive records end to end, shuffled if asked. Each pipeline owns one
// stretch of that line. A *window* holds the records of some whole steps, and takes them from
// several *lanes* of the stretch at once, so that even large compressed files get mixed.
#ifndef CC_CORE_LOAD_WINDOW_PLAN_H_
#define CC_CORE_LOAD_WINDOW_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "cc/core/index/manifest.h"
#include "cc/core/load/schedule.h"

namespace dataops {

// Graphs store these numbers.
enum class Shuffle { kNone = 0, kGlobal = 1, kWindow = 2 };

struct OrderOptions {
  Shuffle shuffle = Shuffle::kNone;
  uint64_t seed = 0;
  uint64_t window_bytes = 256 << 20;
};

// Consecutive slots of one file.
struct Segment {
  size_t file = 0;
  uint64_t first = 0;  // From the file's start.
  uint64_t count = 0;
};

struct WindowPlan {
  uint64_t first_batch = 0;
  uint64_t end_batch = 0;
  std::vector<Segment> segments;
  uint64_t size = 0;            // Of all segments.
  uint64_t first_place = 0;     // Of its first record.
  bool has_own_places = false;  // Whether that counts only this pipeline's places.
  std::optional<uint64_t> shuffle_key;

  bool Covers(uint64_t batch) const { return batch >= first_batch && batch < end_batch; }
};

// The manifest and the schedule must outlive it.
class WindowPlanner {
 public:
  WindowPlanner(const Manifest& manifest, const Schedule& schedule, const OrderOptions& order);

  // An epoch's steps are cut evenly into *spans*. A span is one window, or several if its records
  // are much larger than the average.
  uint64_t spans() const { return spans_; }

  WindowPlan PlanAround(uint64_t batch);
  // For plain files in order: the records of `first_batch`, and of as many batches before
  // `end_batch` as make about `bytes`. No order depends on this one.
  WindowPlan PlanFrom(uint64_t first_batch, uint64_t end_batch, uint64_t bytes) const;

  // An estimate, from the file's average.
  uint64_t BytesOf(size_t file, uint64_t records) const;

 private:
  struct Run {
    Segment segment;
    uint64_t place = 0;  // Of its first record, in this epoch's line.
    uint64_t bytes_before = 0;
  };
  struct Places {
    uint64_t begin, end;
  };

  void LayOut(uint64_t epoch);
  const Run& RunAt(uint64_t place) const;
  uint64_t BytesIn(const std::vector<Places>& lanes) const;
  std::vector<Places> LanesOf(uint64_t origin, uint64_t first_step, uint64_t end_step) const;

  const Manifest& manifest_;
  const Schedule& schedule_;
  const bool shuffled_;
  const uint64_t seed_;
  const uint64_t window_bytes_;
  uint64_t spans_;
  uint64_t lanes_ = 1;
  std::optional<uint64_t> epoch_;  // The one that runs_ is laid out for.
  std::vector<Run> runs_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_PLAN_H_
