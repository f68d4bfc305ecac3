#include "cc/kernels/rows/parallel_rows.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include "tensorflow/core/platform/cpu_info.h"
#include "tensorflow/core/util/work_sharder.h"

namespace dataops {
namespace {

thread_local const Runner* lent_runner = nullptr;

const Runner* RunnerOf(tf::OpKernelContext* ctx) {
  return ctx->runner() != nullptr && !ctx->run_all_kernels_inline() ? ctx->runner() : lent_runner;
}

// Divides rows among the calling thread and helpers. The caller waits only for rows that have
// begun, so a helper that starts late, or never, holds nothing up.
class ParallelRows : public std::enable_shared_from_this<ParallelRows> {
 public:
  ParallelRows(int64_t rows, std::function<void(int64_t)> work, Runner runner)
      : rows_(rows), work_(std::move(work)), runner_(std::move(runner)) {}

  void Run(int64_t helpers) {
    for (int64_t i = 0; i < helpers; ++i) AddHelper();
    while (DoRow()) {
    }
    std::unique_lock lock(mutex_);
    all_done_.wait(lock, [this] { return done_ == rows_; });
  }

 private:
  // A helper queues up again now and then, because the pool also runs the model's ops.
  void AddHelper() {
    runner_([self = shared_from_this()] {
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
      while (self->DoRow([&] { return std::chrono::steady_clock::now() > end; })) {
      }
    });
  }

  // Returns whether to go on.
  bool DoRow(const std::function<bool()>& time_is_up = nullptr) {
    const int64_t row = next_++;
    if (row >= rows_) return false;
    const tf::ScopedPerThreadMaxParallelism one_thread(1);
    work_(row);
    // The runner is sure to live only while a row is unfinished.
    const bool requeues = time_is_up && next_ < rows_ && time_is_up();
    if (requeues) AddHelper();
    const std::lock_guard lock(mutex_);
    if (++done_ == rows_) all_done_.notify_one();
    return !requeues;
  }

  const int64_t rows_;
  const std::function<void(int64_t)> work_;
  const Runner runner_;
  std::atomic<int64_t> next_ = 0;
  std::mutex mutex_;
  std::condition_variable all_done_;
  int64_t done_ = 0;
};

}  // namespace

void ForEachRow(tf::OpKernelContext* ctx, int64_t rows, int64_t threads,
                std::function<void(int64_t)> work) {
  const Runner* const runner = RunnerOf(ctx);
  const int64_t helpers = std::min<int64_t>({rows, threads, tf::port::MaxParallelism()}) - 1;
  std::make_shared<ParallelRows>(rows, std::move(work), runner ? *runner : Runner())
      ->Run(runner ? helpers : 0);
}

LentThreads::LentThreads(tf::OpKernelContext* ctx) : earlier_(lent_runner) {
  lent_runner = RunnerOf(ctx);
}

LentThreads::~LentThreads() { lent_runner = earlier_; }

}  // namespace dataops
