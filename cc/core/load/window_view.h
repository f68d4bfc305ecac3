// Says which row of a window a source has at each of some of its positions. WindowPlanner makes
// views, and BatchGroup follows them to collect a batch.
//
// Example: a view with `origin` 1000 and `pass_size` 500 has row 7 at position 1007, and at 1507
// again. With a `shuffle_key`, it has a permutation's image of 7 instead.
#ifndef CC_CORE_LOAD_WINDOW_VIEW_H_
#define CC_CORE_LOAD_WINDOW_VIEW_H_

#include <memory>
#include <optional>
#include <vector>

#include "cc/core/load/load_plan.h"
#include "cc/core/load/permutation.h"
#include "cc/core/load/window.h"

namespace dataops {

inline constexpr Range kAllPositions = {0, UINT64_MAX};

// One more step to the row, for a window that MergedPlanner has sorted by slot.
struct RowTable {
  std::vector<uint64_t> rows;
  // If set, it lists the position of each of `rows`, and replaces the view's arithmetic.
  std::vector<uint64_t> positions = {};
};

struct WindowView {
  Range positions;      // That it serves.
  uint64_t origin = 0;  // The position at which the first pass over the rows begins.
  uint64_t pass_size = 0;
  std::optional<ShuffleKey> shuffle_key = std::nullopt;
  WindowRef window = nullptr;
  std::shared_ptr<const RowTable> table = nullptr;

  // Replaces ascending positions with rows.
  void ToRows(std::vector<uint64_t>* numbers) const;
};

// A window as a shuffle defines it, before anybody has decided how much of it to read.
struct WindowLayout {
  WindowView view;  // Without the window.
  std::vector<Segment> segments;
};

// Under shuffle=True, the window that serves a position of `source`.
WindowLayout StripedLayoutAt(const LoadPlan& plan, size_t source, uint64_t position);

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_VIEW_H_
