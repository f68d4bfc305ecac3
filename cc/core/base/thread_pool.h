// The two thread pools that all readers and writers share. Threads start on demand, and end after
// a while without work.
#ifndef CC_CORE_BASE_THREAD_POOL_H_
#define CC_CORE_BASE_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <new>

namespace dataops {

class ThreadPool {
 public:
  // For work that keeps a core busy. Callers work too, so it has one thread less than the limit.
  static ThreadPool& Compute();
  // For calls that block on storage. These threads do little but sleep.
  static ThreadPool& Io();

  size_t limit() const { return limit_(); }
  // Whether a task waits for a thread to become free.
  bool backlogged() const { return backlogged_.load(std::memory_order_relaxed); }

  // Fails if there is no thread to run `task`, which must not throw, or no memory to keep it.
  template <typename Task>
  bool Submit(const Task& task) noexcept {
    try {
      return Enqueue(task);
    } catch (const std::bad_alloc&) {
      return false;
    }
  }

 protected:
  ThreadPool(const char* name, size_t (*limit)()) : name_(name), limit_(limit) {}

 private:
  bool Enqueue(const std::function<void()>& task);
  void RunThread();

  const char* const name_;
  size_t (*const limit_)();
  std::mutex mutex_;
  std::condition_variable offered_;
  std::deque<std::function<void()>> tasks_;
  size_t threads_ = 0;
  size_t idle_ = 0;
  std::atomic<bool> backlogged_ = false;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_THREAD_POOL_H_
