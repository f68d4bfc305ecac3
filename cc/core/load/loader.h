// Makes the batches of `load` on several threads, and delivers them in order.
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
#include "cc/core/base/mismatch.h"
#include "cc/core/load/load_plan.h"
#include "cc/core/load/window_queue.h"

namespace dataops {

struct LoaderOptions {
  using DescribeRow = std::function<std::string(size_t row)>;  // Its file and record.

  // For the `num_threads` argument, which is 0 by default.
  static size_t ThreadsFor(int64_t num_threads) {
    return (num_threads <= 0 ? 16 : std::min<int64_t>(num_threads, 32)) - 1;
  }

  IndexOptions index;
  DamagePolicy policy;
  size_t threads = 1;  // Besides the consumer's.
  // Turns records into what the consumer wants, on any thread. `bytes` is what that holds beside
  // them.
  std::function<Status(const RecordBatch&, const DescribeRow&, std::any* product, uint64_t* bytes)>
      finish;
  size_t copies_below = 0;  // `finish` neither changes nor keeps a view of a shorter record.
  // If set, the rows that it names after `finish` has failed are left out, up to `max_mismatches`.
  std::function<std::vector<Mismatch>(const RecordBatch&)> find_mismatches = nullptr;
  uint64_t max_mismatches = 0;
};

// For one consumer at a time.
class Loader {
 public:
  Loader(FileSystemRef files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options);

  Status CheckProcess() const { return workers_.CheckProcess(); }

  void Request(Range batches);
  // Whether more requests would keep the threads busier.
  bool WantsRequests();
  bool HasRequests();

  // The first requested batch. Each loss or mismatch in it that is an error is first reported by a
  // call of its own. `product` stays empty if the batch has become too short to be yielded. After a
  // read error that may pass, the next call tries the same batch again.
  Status Next(const Cancelled& cancelled, std::any* product);

  uint64_t taken() const { return taken_; }  // Batches, with those that an error has cost.

  void Save(FieldWriter* fields);
  // For a new loader. If `fields` turns out malformed, its ok() is false.
  Status Restore(FieldReader* fields, const Cancelled& cancelled);

 private:
  struct LeftOut {
    uint64_t slot;
    std::string message;
  };

  struct Job {
    enum class State { kNew, kWaiting, kRunning, kDone };

    uint64_t batch = 0;
    State state = State::kNew;
    uint64_t bytes = 0;          // What it holds, or is expected to.
    uint64_t failures_seen = 0;  // How many had been reported when its records were read.
    std::unique_ptr<Gatherer> gatherer = nullptr;  // If it reads for itself.
    std::shared_ptr<const Window::Part> missing =
        nullptr;  // If it draws from windows: a part that it needs.

    Status status = {};
    std::vector<Loss> losses = {};
    std::vector<LeftOut> mismatches = {};
    std::any product = {};
    uint64_t rows = 0;
  };

  Status AwaitFirst(Workers::Lock& lock, const Cancelled& cancelled);
  Status RedoFirst(Workers::Lock& lock, const Cancelled& cancelled);
  size_t depth() const;
  bool DoTask(Workers::Lock& lock, const Cancelled& cancelled);
  void PlanJobs();
  bool MayRun(const Job& job, const Stage* stage, bool is_read);
  void Run(Job& job, const StageRef& stage, Workers::Lock& lock, const Cancelled& cancelled);
  Status Gather(Job& job, const Cancelled& cancelled, Gathered* gathered);
  Status Finish(Job& job, const Stage* stage, Gathered gathered, uint64_t* bytes) const;
  Status Judge(const LeftOut& mismatch);
  void Account();
  void GiveBack();

  const std::shared_ptr<const LoadPlan> plan_;
  LoaderOptions options_;
  Catalog catalog_;
  uint64_t taken_ = 0;
  // Of the first batch.
  size_t losses_reported_ = 0;
  uint64_t tries_ = 0;
  std::set<uint64_t> mismatched_;  // Slots. Each counts once, not once an epoch.

  // Guarded by the workers' lock.
  std::deque<Range> requests_;
  std::deque<Job> jobs_;  // For the first requested batches.
  uint64_t batch_bytes_;  // What the next job is expected to hold.
  WindowQueue windows_;
  std::optional<MemoryQuota> quota_;  // From the first task on.
  uint64_t failures_ = 0;             // Of reads, that have been reported.
  uint64_t failures_at_retry_ = 0;    // Of the windows.
  bool is_pausing_ = false;
  Status planning_failure_;
  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOADER_H_
