// Consecutive batches that are drawn from the same windows.
#ifndef CC_CORE_LOAD_STAGE_H_
#define CC_CORE_LOAD_STAGE_H_

#include <memory>
#include <optional>
#include <vector>

#include "cc/core/load/load_plan.h"
#include "cc/core/load/permutation.h"
#include "cc/core/load/window.h"

namespace dataops {

// Some turns of a source, and the window that serves them.
struct Supply {
  Range turns;
  WindowRef window;
  uint64_t origin = 0;  // The turn at which the first pass over the window's rows begins.
  std::optional<Shuffling> shuffling = std::nullopt;

  // Replaces ascending turns with rows of a window that has `rows`.
  void ToRows(uint64_t rows, std::vector<uint64_t>* turns) const;
};

// Immutable once it is planned.
struct Stage {
  Range batches;
  std::vector<std::vector<Supply>> supplies;  // For each source, by turn.

  // Gives views that last as long as the stage. If it needs a part that is not read yet, it returns
  // Pending() and sets `missing`.
  Status Draw(const LoadPlan& plan, uint64_t batch, Gathered* gathered,
              const Window::Part** missing) const;
  std::vector<uint64_t> SlotsOf(const LoadPlan& plan, uint64_t batch) const;
};

using StageRef = std::shared_ptr<const Stage>;

}  // namespace dataops

#endif  // CC_CORE_LOAD_STAGE_H_
