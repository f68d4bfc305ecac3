#include "cc/core/base/thread_pool.h"

#include <thread>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"

namespace dataops {

ThreadPool& ThreadPool::Compute() {
  struct Pool : ThreadPool {
    Pool() : ThreadPool("dataops-compute", [] { return ThreadLimit() - 1; }) {}
  };
  return PerProcess<Pool>();
}

ThreadPool& ThreadPool::Io() {
  // With 10 ms for each MiB, these read 6 GB/s.
  static constexpr size_t kThreads = 64;
  struct Pool : ThreadPool {
    Pool() : ThreadPool("dataops-wait", [] { return kThreads; }) {}
  };
  return PerProcess<Pool>();
}

bool ThreadPool::Enqueue(const std::function<void()>& task) {
  std::unique_lock lock(mutex_);
  try {
    if (idle_ <= tasks_.size() && threads_ < limit()) {
      std::thread(&ThreadPool::RunThread, this).detach();
      ++threads_;
      ++idle_;
    }
  } catch (const std::exception&) {  // The system has no more threads; the present ones will do.
  }
  if (threads_ == 0) return false;
  tasks_.push_back(task);
  backlogged_ = tasks_.size() > idle_;
  lock.unlock();
  offered_.notify_one();
  return true;
}

void ThreadPool::RunThread() {
  constexpr std::chrono::seconds kLongestIdle(30);
  pthread_setname_np(pthread_self(), name_);
  std::unique_lock lock(mutex_);
  while (offered_.wait_for(lock, kLongestIdle, [this] { return !tasks_.empty(); })) {
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    --idle_;
    backlogged_ = tasks_.size() > idle_;
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++idle_;
    if (threads_ > limit() && (threads_ > 1 || tasks_.empty())) break;
  }
  --idle_;
  --threads_;
}

}  // namespace dataops
