#include "cc/core/base/block.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <deque>
#include <mutex>
#include <new>

namespace dataops {
namespace {

constexpr size_t kSmallestPooled = 64 << 10;
constexpr size_t kPoolBytes = 80 << 20;
constexpr size_t kHugePage = 2 << 20;

// Four sizes to each doubling, so that similar requests share blocks.
size_t SizeClass(size_t size) {
  if (size < kSmallestPooled) return size + (size == 0);
  const size_t step = size_t{1} << (61 - __builtin_clzll(size));
  return (size + step - 1) & ~(step - 1);
}

class Pool {
 public:
  // Never destroyed: tensors that view a block may outlive static destructors.
  static Pool& Get() {
    static Pool* const pool = new Pool;
    return *pool;
  }

  char* Take(size_t capacity) {
    const std::lock_guard lock(mutex_);
    for (auto entry = idle_.rbegin(); entry != idle_.rend(); ++entry) {
      if (entry->capacity != capacity) continue;
      char* const data = entry->data;
      idle_.erase(std::next(entry).base());
      idle_bytes_ -= capacity;
      return data;
    }
    return nullptr;
  }

  void Give(char* data, size_t capacity) noexcept {
    const std::lock_guard lock(mutex_);
    try {
      idle_.push_back({data, capacity});
    } catch (const std::bad_alloc&) {
      return std::free(data);
    }
    for (idle_bytes_ += capacity; idle_bytes_ > kPoolBytes; idle_.pop_front()) {
      idle_bytes_ -= idle_.front().capacity;
      std::free(idle_.front().data);
    }
  }

 private:
  struct Entry {
    char* data;
    size_t capacity;
  };

  // A child process must not inherit the mutex from a thread that it does not have.
  Pool() {
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::deque<Entry> idle_;  // Oldest first.
  size_t idle_bytes_ = 0;
};

bool IsPooled(size_t capacity) { return capacity >= kSmallestPooled && capacity <= kPoolBytes; }

char* Allocate(size_t capacity) {
  const bool huge = capacity >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : 64, capacity) != 0) throw std::bad_alloc();
  if (huge) madvise(data, capacity, MADV_HUGEPAGE);
  return static_cast<char*>(data);
}

}  // namespace

Block::Block(size_t size)
    : capacity_(SizeClass(size)),
      data_(IsPooled(capacity_) ? Pool::Get().Take(capacity_) : nullptr) {
  if (data_ == nullptr) data_ = Allocate(capacity_);
}

Block::~Block() { IsPooled(capacity_) ? Pool::Get().Give(data_, capacity_) : std::free(data_); }

}  // namespace dataops
