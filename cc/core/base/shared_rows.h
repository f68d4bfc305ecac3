// Divides the rows of one batch among the threads of another pool, such as TensorFlow's.
#ifndef CC_CORE_BASE_SHARED_ROWS_H_
#define CC_CORE_BASE_SHARED_ROWS_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>

namespace dataops {

using RowWork = std::function<void(size_t begin, size_t end)>;

// Rows that threads take piece by piece. The caller works too and waits only for pieces that were
// taken, so a busy pool delays nothing; a helper that comes late finds none and leaves `work`
// alone.
class SharedRows {
 public:
  SharedRows(size_t rows, size_t pieces, const RowWork& work)
      : rows_(rows), pieces_(pieces), work_(work) {}

  void Work() {
    for (size_t piece; (piece = next_++) < pieces_;) {
      work_(rows_ * piece / pieces_, rows_ * (piece + 1) / pieces_);
      if (++done_ < pieces_) continue;
      std::lock_guard<std::mutex> lock(mutex_);
      finished_.notify_one();
    }
  }

  void Wait() {
    std::unique_lock<std::mutex> lock(mutex_);
    finished_.wait(lock, [&] { return done_ == pieces_; });
  }

 private:
  const size_t rows_;
  const size_t pieces_;
  const RowWork& work_;
  std::atomic<size_t> next_ = 0;
  std::atomic<size_t> done_ = 0;
  std::mutex mutex_;
  std::condition_variable finished_;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_SHARED_ROWS_H_
