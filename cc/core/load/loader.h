// Makes the batches of `load` on several threads, and delivers them in order. The TensorFlow kernel
// and the NumPy iterator each own one: they Request ranges of batches, and take them with Next.
//
// Each of the next few batches is a *job*. A job collects its records from the windows of a
// WindowQueue, or, for plain files that are fast or globally shuffled, reads them with a Gatherer
// of its own. A BatchBuilder then decodes and parses them. Threads share the decoding of the
// earliest job before they start another, since one decoded batch can take hundreds of megabytes.
#ifndef CC_CORE_LOAD_LOADER_H_
#define CC_CORE_LOAD_LOADER_H_

#include <algorithm>
#include <any>
#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/base/read_ahead_scheduler.h"
#include "cc/core/load/batch_builder.h"
#include "cc/core/load/load_plan.h"
#include "cc/core/load/window_queue.h"

namespace dataops {

struct LoaderOptions {
  // For the `num_threads` argument, which is 0 by default.
  static size_t ThreadsFor(int64_t num_threads);

  IndexOptions index;
  DamagePolicy policy;
  size_t threads = 1;  // Besides the consumer's.
  BatchFormat format;
  uint64_t max_mismatches = 0;  // How many distinct records may be skipped for not fitting.
  // Of each requested range, only the batches begin, begin + stride and so on are made. Above 1, it
  // allows just one call of Request, and no Save.
  uint64_t stride = 1;
};

// For one consumer at a time.
class Loader final : private ReadAheadScheduler::Reader {
 public:
  Loader(FileSystemRef files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options);

  Status CheckProcess() const { return scheduler_.CheckProcess(); }

  void Request(Range batches);
  // Whether more requests would keep the threads busier.
  bool WantsRequests();
  bool HasRequests();

  // Gives the first requested batch. Each loss or mismatch in it that is an error is first reported
  // by a call of its own. `product` stays empty if the batch has become too short to be yielded.
  // After a transient error, which a lack of memory is too, the next call tries the same batch
  // again.
  Status Next(const Cancelled& cancelled, std::any* product);

  uint64_t taken() const { return taken_; }  // Batches, with those lost to errors.

  void Save(FieldWriter* fields);
  // For a new loader. If `fields` turns out malformed, its ok() is false.
  Status Restore(FieldReader* fields, const Cancelled& cancelled);

 private:
  struct Job {
    enum class State { kNew, kWaiting, kRunning, kDecoding, kDone };

    bool is_busy() const { return state == State::kRunning || running_tasks > 0; }

    uint64_t batch = 0;
    State state = State::kNew;
    uint64_t bytes = 0;          // What it holds, or is expected to.
    uint64_t failures_seen = 0;  // The value of `failures_` when its records were read.
    std::unique_ptr<Gatherer> gatherer = nullptr;  // If it reads for itself.
    std::vector<uint64_t> unmeasured = {};  // The gatherer's slots, until their size is checked.
    // If it collects from windows: a part that it waits for.
    std::shared_ptr<const Window::Part> missing = nullptr;

    std::unique_ptr<Builder> builder = nullptr;  // While it is decoding.
    size_t next_task = 0, running_tasks = 0;

    Status status = {};
    std::vector<Loss> losses = {};
    BuiltBatch built = {};
  };

  bool PlanTasks() override;
  Status RunTask(Workers::Lock& lock, const Cancelled& cancelled, bool* worked) override;
  uint64_t CountHeld() override;
  bool DropLast() override;

  Status AwaitFirst(Workers::Lock& lock, const Cancelled& cancelled);
  Status RedoFirst(Workers::Lock& lock, const Cancelled& cancelled);
  uint64_t CountOf(Range batches) const { return DivideUp(batches.size(), options_.stride); }
  size_t depth() const;  // How many jobs it keeps.
  void PlanJobs();
  bool MayRun(const Job& job, const BatchGroup* group, bool is_read);
  void Run(Job& job, const BatchGroupRef& group, Workers::Lock& lock, const Cancelled& cancelled);
  Status Gather(Job& job, uint64_t max_bytes, const Cancelled& cancelled, Gathered* gathered,
                uint64_t* excess);
  Status Build(Job& job, std::unique_ptr<Builder> builder, uint64_t max_bytes, uint64_t* excess);
  void Decode(Job& job, Workers::Lock& lock);
  void MarkDone(Job& job);
  Status SkipMismatch(const SkippedRecord& mismatch);

  const std::shared_ptr<const LoadPlan> plan_;
  LoaderOptions options_;
  Catalog catalog_;
  BlockRecycler recycler_;
  uint64_t taken_ = 0;
  // These two are about the first batch.
  size_t losses_reported_ = 0;
  uint64_t attempts_ = 0;
  std::set<uint64_t> mismatched_;  // Slots. Each counts once, not once an epoch.

  // Guarded by the scheduler's lock.
  std::deque<Range> requests_;
  std::deque<Job> jobs_;  // For the first requested batches.
  uint64_t batch_bytes_;  // What the next job is expected to hold.
  WindowQueue windows_;
  uint64_t failures_ = 0;           // Failed reads that have been reported.
  uint64_t failures_at_retry_ = 0;  // Its value when the windows were last retried.
  bool is_pausing_ = false;
  ReadAheadScheduler scheduler_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOADER_H_
