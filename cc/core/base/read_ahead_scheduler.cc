#include "cc/core/base/read_ahead_scheduler.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"

namespace dataops {

ReadAheadScheduler::ReadAheadScheduler(Reader& reader, size_t max_helpers)
    : Workers(max_helpers,
              [this](Lock& lock, const Cancelled& stop) { return RunNextTask(lock, stop); }),
      reader_(reader),
      max_helpers_(max_helpers) {}

size_t ReadAheadScheduler::depth() const {
  return 2 * std::min(max_helpers_ + 1, ThreadLimit()) + 1;
}

void ReadAheadScheduler::Join() {
  if (!quota_) quota_.emplace(Locked([this] { GiveBack(); }));
}

void ReadAheadScheduler::UpdateHeld() {
  if (quota_) quota_->Hold(reader_.CountHeld());
}

Status ReadAheadScheduler::Await(Lock& lock, const std::function<bool()>& ready,
                                 const Cancelled& cancelled) {
  bool is_ready = false;
  const Status waited = CatchOutOfMemory([&] {
    const auto is_over = [&] { return (is_ready = ready()) || !planning_failure_.ok(); };
    return Workers::Await(lock, std::cref(is_over), cancelled);
  });
  if (quota_) quota_->Release();
  return !waited.ok() || is_ready ? waited : std::exchange(planning_failure_, {});
}

bool ReadAheadScheduler::RunNextTask(Lock& lock, const Cancelled& cancelled) {
  bool worked = false;
  planning_failure_ = CatchOutOfMemory([&] {
    if (!reader_.PlanTasks()) return Status();
    Join();
    UpdateHeld();
    return reader_.RunTask(lock, cancelled, &worked);
  });
  return worked;
}

void ReadAheadScheduler::GiveBack() {
  if (!quota_) return;
  static_cast<void>(CatchOutOfMemory([this] {
    do {
      UpdateHeld();
    } while (quota_->held() > MemoryQuota::share() && reader_.DropLast());
    return Status();
  }));
}

}  // namespace dataops
