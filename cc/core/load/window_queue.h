// The windows that `load` draws from and those that come next, and the reading of their parts.
#ifndef CC_CORE_LOAD_WINDOW_QUEUE_H_
#define CC_CORE_LOAD_WINDOW_QUEUE_H_

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "cc/core/base/memory_quota.h"
#include "cc/core/base/workers.h"
#include "cc/core/load/stage_planner.h"

namespace dataops {

// All of it needs the workers' lock.
class WindowQueue {
 public:
  // `cores` is how many may inflate at once.
  WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers, size_t cores, Warn warn);

  bool IsRequired() const;
  // Whether batches that are yet to start should come from windows. Plain files in order do while
  // storage is slow, so that they take large reads however small the batches are.
  bool IsWanted() const;
  // Drops the stages that are used up, and adds those for the `requests` from `first_unstarted` on.
  void Plan(const std::deque<Range>& requests, uint64_t first_unstarted);
  // Null if there is none yet.
  StageRef Covering(uint64_t batch, bool* is_read) const;

  // Takes one part a step further, and returns false if none can go on.
  bool Work(Workers::Lock& lock, MemoryQuota& quota, const Cancelled& cancelled);
  // Has the parts with a failed read tried again. Nobody may be drawing.
  void Retry();

  // What counts as read ahead: not the windows that a shuffle needs, whose size is the user's
  // choice.
  uint64_t held() const;
  bool DropLast();  // A stage, but never the first.

 private:
  struct Entry;
  using EntryRef = std::shared_ptr<Entry>;

  // A part, of a window that may have been dropped.
  struct Task {
    std::weak_ptr<Entry> entry;
    Window::Part* part = nullptr;
    // If it is compressed.
    size_t file = 0;
    Range slots = {};  // From the file's start.
  };

  struct Unstarted {
    Task task;
    Task leader;  // The last before it in its file, whose inflating it could continue.
  };

  struct Entry {
    WindowRef window;
    Range stages;  // By serial number.
    uint64_t bytes = 0;
    uint64_t started_bytes = 0;
    std::deque<Unstarted> unstarted = {};
    std::vector<Task> started = {};  // Not read yet.
    std::vector<Task> failed = {};
  };

  void AddStage(Range requested);
  void AddWindow(const WindowRef& window, uint64_t stage);
  void DropFirst();
  void DropUnusedWindows();
  bool WantsAnother() const;
  bool IsNeeded(const Entry& entry) const { return entry.stages.Holds(first_serial_); }
  std::optional<Task> StartPart(MemoryQuota& quota);
  bool AwaitsLeader(const Unstarted& next) const;
  uint64_t BytesOf(size_t file, uint64_t slots) const;
  void Step(const Task& task, Workers::Lock& lock, const Cancelled& cancelled);
  void WarnIfUnseekable(const Task& task);

  const LoadPlan& plan_;
  Catalog& catalog_;
  Workers& workers_;
  const size_t cores_;
  Warn warn_;  // Null once it has been used.
  StagePlanner planner_;
  std::deque<StageRef> stages_;
  uint64_t first_serial_ = 0;
  std::deque<EntryRef> entries_;
  std::map<size_t, Task> last_in_file_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_QUEUE_H_
