// Records of one source that are in memory together.
#ifndef CC_CORE_LOAD_WINDOW_H_
#define CC_CORE_LOAD_WINDOW_H_

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "cc/core/index/gather.h"
#include "cc/core/load/selection.h"

namespace dataops {

// The rows of a window from `row` on hold these records of its source.
struct Segment {
  uint64_t row = 0;
  Range numbers;
};

class Window {
 public:
  // What one Gatherer reads. Different parts may be filled at the same time.
  struct Part {
    enum class State { kUnread, kWaiting, kBusy, kRead };

    Range segments;
    Range numbers;  // From its first to its last, with the gaps.
    uint64_t records = 0;
    uint64_t covered = 0;  // With those in the gaps that its reads pass.
    uint64_t bytes = 0;    // An estimate.
    bool is_compressed = false;

    std::atomic<State> state = State::kUnread;
    std::unique_ptr<Gatherer> gatherer;
    Gathered gathered;
    Status failure;  // Of all of it.
  };

  // Where a row is.
  struct Spot {
    const Part* part;
    uint64_t index;
  };

  // The `segments` ascend by row. Rows that nobody will ask for may be left out.
  Window(const Selection& source, uint64_t rows, const std::vector<Segment>& segments);

  uint64_t rows() const { return rows_; }
  const Selection& source() const { return source_; }
  std::deque<Part>& parts() { return parts_; }

  Spot Find(uint64_t row) const {
    const size_t segment = LastNotAbove(first_rows_, row);
    return {starts_[segment].part, starts_[segment].index + row - first_rows_[segment]};
  }
  uint64_t SlotOf(uint64_t row) const;

  // Like Gatherer::Step. It reads a part that has failed anew.
  Status Read(Part& part, Catalog& catalog, const Cancelled& cancelled) const;

 private:
  void Add(uint64_t row, Range numbers, const Selection::Portion& portion, uint64_t longest);

  const Selection& source_;
  const uint64_t rows_;
  // For each segment.
  std::vector<uint64_t> first_rows_;
  std::vector<Range> numbers_;
  std::vector<Spot> starts_;
  std::deque<Part> parts_;
};

using WindowRef = std::shared_ptr<Window>;

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_H_
