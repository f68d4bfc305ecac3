// The batch groups that Loader is collecting from and those that come next. It plans them through
// WindowPlanner, reads the parts of their windows, and frees each window after its last group.
#ifndef CC_CORE_LOAD_WINDOW_QUEUE_H_
#define CC_CORE_LOAD_WINDOW_QUEUE_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "cc/core/base/memory_quota.h"
#include "cc/core/base/workers.h"
#include "cc/core/load/window_planner.h"

namespace dataops {

// Every call needs the workers' lock.
class WindowQueue {
 public:
  // `cores` is how many may inflate at once. `stride` is that of LoaderOptions.
  WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers, size_t cores,
              uint64_t stride, Warn warn);

  // Whether batches can only come from windows, as with a window shuffle, rows or a compressed
  // file.
  bool IsRequired() const;
  // Whether batches that are yet to start should come from windows. Plain files in order do while
  // storage is slow, so that they take large reads however small the batches are.
  bool IsWanted() const;
  // Drops the groups that are used up, and chooses the next to plan, among the `requests` from the
  // batch `first_unstarted` on.
  void Update(const std::deque<Range>& requests, uint64_t first_unstarted);
  // Null if there is none yet.
  BatchGroupRef GroupOf(uint64_t batch, bool* is_read) const;

  // Plans a group, or takes one part a step further. `worked` is false if neither can go on. It
  // fails only if planning meets a transient error, such as a lack of memory.
  Status Work(Workers::Lock& lock, MemoryQuota& quota, const Cancelled& cancelled, bool* worked);
  // Queues the parts whose read has failed again. Nobody may be collecting meanwhile.
  void Retry();

  // The bytes that count as read-ahead. The window that a shuffle is using does not, since its size
  // is the user's choice.
  uint64_t held() const;
  bool DropLast();  // A group, but never the first.

 private:
  struct Entry;
  using EntryRef = std::shared_ptr<Entry>;

  // A part, of a window that may have been dropped.
  struct Task {
    std::weak_ptr<Entry> entry;
    Window::Part* part = nullptr;
    Range offsets = {};  // Those of the part.
  };

  struct Unstarted {
    Task task;
    Task predecessor;  // The part before it in a compressed file, whose cursor it could reuse.
  };

  struct Entry {
    WindowRef window;
    Range groups;  // By serial number.
    uint64_t bytes = 0;
    uint64_t started_bytes = 0;
    std::deque<Unstarted> unstarted = {};
    std::vector<Task> started = {};  // Not read yet.
    std::vector<Task> failed = {};
  };

  Status PlanGroup(Workers::Lock& lock, const Cancelled& cancelled);
  void AddGroup(BatchGroupRef group);
  void AddWindow(const WindowRef& window, uint64_t group);
  void DropFirst();
  void DropUnusedWindows();
  bool WantsAnother() const;
  bool IsNeeded(const Entry& entry) const { return entry.groups.Contains(first_serial_); }
  std::optional<Task> StartPart(MemoryQuota& quota);
  bool AwaitsPredecessor(const Unstarted& next) const;
  void Step(const Task& task, Workers::Lock& lock, const Cancelled& cancelled);
  void WarnIfUnseekable(const Task& task);

  const LoadPlan& plan_;
  Catalog& catalog_;
  Workers& workers_;
  const size_t cores_;
  const uint64_t stride_;
  Warn warn_;              // Null once it has been used.
  WindowPlanner planner_;  // It belongs to the thread that has set `is_planning_`.
  bool is_planning_ = false;
  OperationRef planner_awaits_;
  Range unplanned_;  // The batches that the next group begins with, if one is wanted.
  std::deque<BatchGroupRef> groups_;
  uint64_t first_serial_ = 0;  // Groups are numbered in the order of planning.
  std::deque<EntryRef> entries_;
  std::map<size_t, Task> last_in_file_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_QUEUE_H_
