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
#include "cc/core/load/inflate_cursor.h"
#include "cc/core/load/load_plan.h"
#include "cc/core/load/window.h"

namespace dataops {

struct LoaderOptions {
  using DescribeRow = std::function<std::string(size_t row)>;  // Its file and record.

  IndexOptions index;
  DamagePolicy policy;
  size_t threads = 1;  // Besides the consumer's.
  // Turns records into what the consumer wants, on any thread.
  std::function<Status(const RecordBatch&, const DescribeRow&, std::any* product)> finish;
};

// For one consumer at a time.
class Loader {
 public:
  Loader(const FileSystem& files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options);

  void Request(BatchRange batches);
  // Whether more requests would keep the threads busier.
  bool WantsRequests();
  bool HasRequests();

  // The first requested batch. Each loss in it is first reported by a call of its own. `product`
  // stays empty if the batch has become too short to be yielded.
  Status Next(const Cancelled& cancelled, std::any* product);

  void Save(FieldWriter* fields);
  // For a new loader. If `fields` turns out malformed, its ok() is false.
  Status Restore(FieldReader* fields, const Cancelled& cancelled);

 private:
  struct Job {
    enum class State { kNew, kRunning, kDone };

    uint64_t batch = 0;
    State state = State::kNew;
    Status status;
    std::vector<Loss> losses;
    std::any product;
  };
  using WindowRef = std::shared_ptr<Window>;
  using CursorRef = std::unique_ptr<InflateCursor>;

  bool DoTask(Workers::Lock& lock, const Cancelled& cancelled);
  void PlanJobs();
  void PlanWindows();
  bool ReadPart(WindowRef window, Workers::Lock& lock, const Cancelled& cancelled);
  CursorRef TakeCursor(const Segment& segment);
  Status Run(Job& job, const Window* window, const Cancelled& cancelled);

  const std::shared_ptr<const LoadPlan> plan_;
  LoaderOptions options_;
  const size_t depth_;
  Catalog catalog_;
  size_t losses_reported_ = 0;  // Of the first batch.
  // Guarded by the workers' lock.
  std::deque<BatchRange> requests_;
  std::deque<Job> jobs_;  // For the first requested batches.
  WindowPlanner planner_;
  std::deque<WindowRef> windows_;         // The one in use, and the next.
  std::vector<CursorRef> cursors_;        // Where the previous window stopped.
  std::vector<CursorRef> later_cursors_;  // Where the one being read stops.
  Status planning_failure_;
  Workers workers_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_LOADER_H_
