// The window that `load` draws from and those that come next, and the reading of their parts.
#ifndef CC_CORE_LOAD_WINDOW_QUEUE_H_
#define CC_CORE_LOAD_WINDOW_QUEUE_H_

#include <deque>
#include <memory>
#include <vector>

#include "cc/core/base/allowance.h"
#include "cc/core/base/workers.h"
#include "cc/core/load/load_plan.h"
#include "cc/core/load/window.h"

namespace dataops {

// All of it needs the workers' lock.
class WindowQueue {
 public:
  using WindowRef = std::shared_ptr<Window>;

  WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers);

  // Whether batches that are yet to start should come from windows. Plain files in order do while
  // storage is slow, so that they take large reads however small the batches are.
  bool IsWanted() const;
  // Drops the windows that are used up, and adds those for the `requests` from `first_unstarted`
  // on.
  void Plan(const std::deque<BatchRange>& requests, uint64_t first_unstarted);
  WindowRef Covering(uint64_t batch) const;
  bool IsRead(const Window& window) const;

  // Takes one part a step further, and returns false if none can go on.
  bool Work(Workers::Lock& lock, Allowance& allowance, const Cancelled& cancelled);
  // Has the parts with a failed read tried again. Nobody may be drawing.
  void Retry();

  // What counts as read ahead: not the window that a shuffle needs, whose size is the user's
  // choice.
  uint64_t held() const;
  bool DropLast();  // But never the first.

 private:
  using CursorRef = std::unique_ptr<InflateCursor>;

  struct Entry {
    WindowRef window;
    uint64_t serial = 0;
    size_t next_part = 0;  // Those before it have been started.
    size_t parts_read = 0;
    uint64_t bytes = 0;
    uint64_t started_bytes = 0;
    std::vector<size_t> started = {};  // Not read yet.
    std::vector<size_t> failed = {};

    bool is_complete() const { return parts_read == window->parts().size(); }
  };
  using EntryRef = std::shared_ptr<Entry>;

  struct SpareCursor {
    CursorRef cursor;
    uint64_t serial;  // Of the window that left it.
  };

  void Add(WindowPlan plan);
  void DropFirst();
  bool WantsAnother() const;
  bool MayStart(const Entry& entry, bool follows_complete_ones, Allowance& allowance) const;
  void Step(EntryRef entry, size_t number, Workers::Lock& lock, const Cancelled& cancelled);
  CursorRef TakeCursor(const Segment& segment, uint64_t serial);
  void KeepCursor(CursorRef cursor, uint64_t serial);

  const LoadPlan& plan_;
  Catalog& catalog_;
  Workers& workers_;
  WindowPlanner planner_;
  std::deque<EntryRef> entries_;
  uint64_t serials_ = 0;
  std::vector<SpareCursor> cursors_;  // Where earlier windows stopped inflating.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_QUEUE_H_
