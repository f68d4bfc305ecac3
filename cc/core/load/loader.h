// Makes the batches of `load` on several threads, and delivers them in order.
#ifndef CC_CORE_LOAD_LOADER_H_
#define CC_CORE_LOAD_LOADER_H_

#include <any>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cc/core/base/bytes.h"
#include "cc/core/load/load_plan.h"
#include "cc/core/load/window_queue.h"

namespace dataops {

struct LoaderOptions {
  using DescribeRow = std::function<std::string(size_t row)>;  // Its file and record.

  IndexOptions index;
  DamagePolicy policy;
  size_t threads = 1;  // Besides the consumer's.
  // Turns records into what the consumer wants, on any thread. `bytes` is what that holds beside
  // them.
  std::function<Status(const RecordBatch&, const DescribeRow&, std::any* product, uint64_t* bytes)>
      finish;
};

// For one consumer at a time.
class Loader {
 public:
  Loader(FileSystemRef files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options);

  Status CheckProcess() const { return workers_.CheckProcess(); }

  void Request(BatchRange batches);
  // Whether more requests would keep the threads busier.
  bool WantsRequests();
  bool HasRequests();

  // The first requested batch. Each loss in it is first reported by a call of its own. `product`
  // stays empty if the batch has become too short to be yielded. After a read error that may pass,
  // the next call tries the same batch again.
  Status Next(const Cancelled& cancelled, std::any* product);

  void Save(FieldWriter* fields);
  // For a new loader. If `fields` turns out malformed, its ok() is false.
  Status Restore(FieldReader* fields, const Cancelled& cancelled);

 private:
  struct Job {
    enum class State { kNew, kWaiting, kRunning, kDone };

    uint64_t batch = 0;
    State state = State::kNew;
    uint64_t bytes = 0;          // What it holds, or is expected to.
    uint64_t failures_seen = 0;  // How many had been reported when its records were read.
    // If it reads for itself.
    std::vector<uint64_t> slots = {};
    std::unique_ptr<Gatherer> gatherer = nullptr;
    // If it draws from a window: a part that it needs.
    std::optional<size_t> missing_part = std::nullopt;

    Status status = {};
    std::vector<Loss> losses = {};
    std::any product = {};
    uint64_t rows = 0;
  };

  Status AwaitFirst(Workers::Lock& lock, const Cancelled& cancelled);
  Status RedoFirst(Workers::Lock& lock, const Cancelled& cancelled);
  size_t depth() const;
  bool DoTask(Workers::Lock& lock, const Cancelled& cancelled);
  void PlanJobs();
  bool MayRun(const Job& job, const Window* window);
  void Run(Job& job, const Window* window, Workers::Lock& lock, const Cancelled& cancelled);
  Status Gather(Job& job, const Cancelled& cancelled, Gathered* gathered);
  Status Finish(Job& job, Gathered gathered, uint64_t* bytes) const;
  void Account();
  void GiveBack();

  const std::shared_ptr<const LoadPlan> plan_;
  LoaderOptions options_;
  Catalog catalog_;
  // Of the first batch.
  size_t losses_reported_ = 0;
  uint64_t tries_ = 0;

  // Guarded by the workers' lock.
  std::deque<BatchRange> requests_;
  std::deque<Job> jobs_;  // For the first requested batches.
  uint64_t batch_bytes_;  // What the next job is expected to hold.
  WindowQueue windows_;
  std::optional<Allowance> allowance_;  // From the first task on.
  uint64_t failures_ = 0;               // Of reads, that have been reported.
  uint64_t failures_at_retry_ = 0;      // Of the windows.
  bool is_pausing_ = false;
  Status planning_failure_;
  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOADER_H_
