// The records of one window, in memory.
#ifndef CC_CORE_LOAD_WINDOW_H_
#define CC_CORE_LOAD_WINDOW_H_

#include <cstdint>
#include <vector>

#include "cc/core/index/gather.h"
#include "cc/core/load/window_plan.h"

namespace dataops {

class Window {
 public:
  // One segment's records. Different parts may be filled at the same time.
  struct Part {
    enum class State { kUnread, kReading, kRead };

    State state = State::kUnread;
    Gathered gathered;
    Status failure;
  };

  explicit Window(WindowPlan plan);

  const WindowPlan& plan() const { return plan_; }
  bool complete() const { return parts_read_ == parts_.size(); }

  // These two need the caller's lock. Claim gives the number of a part to read, if there is one.
  std::optional<size_t> Claim();
  void Deliver(size_t part, const Status& status, Gathered gathered);

  // Copies a batch out of a complete window, and gives each row's slot in the manifest.
  Status Draw(const Manifest& manifest, const Slice& slice, Gathered* gathered,
              std::vector<uint64_t>* slots) const;

 private:
  const WindowPlan plan_;
  std::vector<uint64_t> first_rows_;  // Of each part.
  std::vector<Part> parts_;
  size_t first_unread_ = 0;
  size_t parts_read_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_WINDOW_H_
