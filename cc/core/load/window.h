// The records of one window, in memory.
#ifndef CC_CORE_LOAD_WINDOW_H_
#define CC_CORE_LOAD_WINDOW_H_

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "cc/core/index/inflate_cursor.h"
#include "cc/core/load/window_plan.h"

namespace dataops {

class Window {
 public:
  // One segment's records. Different parts may be filled at the same time.
  struct Part {
    enum class State { kUnread, kWaiting, kBusy, kRead };

    std::atomic<State> state = State::kUnread;
    uint64_t bytes = 0;  // An estimate.
    // One of these two reads it.
    std::unique_ptr<Gatherer> gatherer;
    std::unique_ptr<InflateCursor> cursor;
    Gathered gathered;
    Status failure;  // Of all of it.
  };

  explicit Window(WindowPlan plan);

  const WindowPlan& plan() const { return plan_; }
  std::vector<Part>& parts() { return parts_; }
  bool IsRead(size_t part) const { return parts_[part].state == Part::State::kRead; }

  // Copies a batch out, and gives each row's slot in the manifest. If it needs a part that is not
  // read yet, it returns Pending() and sets `missing`.
  Status Draw(const Manifest& manifest, const Slice& slice, Gathered* gathered,
              std::vector<uint64_t>* slots, size_t* missing) const;

 private:
  const WindowPlan plan_;
  std::vector<uint64_t> first_rows_;  // Of each part.
  std::vector<Part> parts_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_H_
