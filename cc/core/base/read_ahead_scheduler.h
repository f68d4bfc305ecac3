// Decides how far a reader works ahead of its consumer, and on which threads. ReadAhead uses it to
// scan files, and Loader to make batches.
//
// The reader knows what its tasks are, and which is needed first. The scheduler runs them on the
// compute pool, counts the reader's memory against its MemoryQuota, and has it drop what is needed
// last when its share shrinks.
#ifndef CC_CORE_BASE_READ_AHEAD_SCHEDULER_H_
#define CC_CORE_BASE_READ_AHEAD_SCHEDULER_H_

#include <optional>

#include "cc/core/base/memory_quota.h"
#include "cc/core/base/workers.h"

namespace dataops {

// Declare it last in its reader, so that it is destroyed first.
class ReadAheadScheduler : public Workers {
 public:
  // Called on any thread, with the lock held.
  class Reader {
   public:
    // Brings the list of tasks up to date, and keeps the lock. Returns false if none may run.
    virtual bool PlanTasks() = 0;
    // Runs the most urgent task inside Unlocked(). Sets `worked` unless none can go on. An error
    // means that planning failed, and is tried again.
    virtual Status RunTask(Lock& lock, const Cancelled& cancelled, bool* worked) = 0;
    // The bytes that are buffered or in flight.
    virtual uint64_t CountHeld() = 0;
    // Drops a little of what is needed last. Returns false if all that is left is needed now.
    virtual bool DropLast() = 0;

   protected:
    ~Reader() = default;
  };

  // Up to `max_helpers` threads work for `reader`, besides its consumer.
  ReadAheadScheduler(Reader& reader, size_t max_helpers);
  ~ReadAheadScheduler() { Stop(); }

  // The tasks that keep the threads busy: two for each, and one that the consumer takes next.
  size_t depth() const;

  // The rest needs the lock.

  // The reader has a share of the memory from Join, or its first task, until Leave.
  void Join();
  void Leave() { quota_.reset(); }
  MemoryQuota& quota() { return *quota_; }
  // Tells the quota what the reader holds. That is done before each task anyway.
  void UpdateHeld();

  // Works or waits until `ready`. It ends early with the error if planning fails.
  Status Await(Lock& lock, const std::function<bool()>& ready, const Cancelled& cancelled);

 private:
  bool RunNextTask(Lock& lock, const Cancelled& cancelled);
  void GiveBack();

  Reader& reader_;
  const size_t max_helpers_;
  std::optional<MemoryQuota> quota_;
  Status planning_failure_;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_READ_AHEAD_SCHEDULER_H_
