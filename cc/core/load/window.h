// A set of records that are in memory together, and from which batches are collected. Its records
// are numbered as *rows*, and are read in *parts* of a few MiB, each from one file. WindowPlanner
// makes windows, and WindowQueue reads their parts.
//
// Example: the segments {row 0, records 10..12} and {row 3, records 500..501} give a window of five
// rows, in which row 4 is record 501.
#ifndef CC_CORE_LOAD_WINDOW_H_
#define CC_CORE_LOAD_WINDOW_H_

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "cc/core/index/gather.h"
#include "cc/core/load/record_sizes.h"
#include "cc/core/load/selection.h"

namespace dataops {

// The rows of a window from `row` on hold the records `numbers` of its source.
struct Segment {
  uint64_t row = 0;
  Range numbers;
};

// The segments that give each of `ranges` the next rows, from 0 on.
std::vector<Segment> Concatenate(const std::vector<Range>& ranges);

class Window {
 public:
  // What one Gatherer reads. Different parts may be read at the same time.
  struct Part {
    enum class State { kUnread, kWaiting, kBusy, kRead };

    Range segments;
    size_t file = 0;
    Range offsets;  // From its first record to the end of its last, in the uncompressed file.
    bool is_compressed = false;
    uint64_t records = 0;
    uint64_t read_bytes = 0;  // With the gaps that are read or inflated too.
    uint64_t bytes = 0;       // What it holds once it is read.

    std::atomic<State> state = State::kUnread;
    std::unique_ptr<Gatherer> gatherer;
    Gathered gathered;
    Status failure;  // Of the whole part, which is a lack of memory.
  };

  // A row is record `index` of `part`.
  struct Location {
    const Part* part;
    uint64_t index;
  };

  // `source` must be in file order, and must outlive the window unless it is shared. The `segments`
  // ascend by row, and may leave out rows that nobody will ask for. Gaps of up to `max_gap` bytes
  // are read rather than skipped, as are those that Gatherer always reads.
  Window(const Selection& source, const std::vector<Segment>& segments, RecordSizes& sizes,
         uint64_t max_gap = 0);
  Window(std::shared_ptr<const Selection> source, RecordSizes& sizes);  // All of its records.

  std::deque<Part>& parts() { return parts_; }
  uint64_t record_bytes() const { return record_bytes_; }

  Location Find(uint64_t row) const {
    const size_t segment = LastNotAbove(first_rows_, row);
    return {starts_[segment].part, starts_[segment].index + row - first_rows_[segment]};
  }
  uint64_t NumberOf(uint64_t row) const;  // In its source.
  uint64_t SlotOf(uint64_t row) const { return source_.SlotOf(NumberOf(row)); }

  // Like Gatherer::Step. A part that has failed is read again.
  Status Read(Part& part, Catalog& catalog, const Cancelled& cancelled) const;

 private:
  void AddSegments(const std::vector<Segment>& segments, RecordSizes& sizes);
  void AddToPart(const Segment& segment, const FileBytes& in_file, uint64_t read_bytes,
                 bool is_compressed);

  const Selection& source_;
  std::shared_ptr<const Selection> shared_source_;
  const uint64_t max_gap_;
  uint64_t record_bytes_ = 0;
  // For each segment.
  std::vector<uint64_t> first_rows_;
  std::vector<Range> numbers_;
  std::vector<Location> starts_;
  std::deque<Part> parts_;
};

using WindowRef = std::shared_ptr<Window>;

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_H_
