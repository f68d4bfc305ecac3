#include "cc/core/base/block.h"

#include <sys/mman.h>

#include <cstdlib>
#include <deque>
#include <mutex>
#include <new>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"

namespace dataops {
namespace {

constexpr size_t kSmallestPooled = 64 << 10;
constexpr size_t kPage = 4096;
constexpr size_t kHugePage = 2 << 20;

// Four sizes to each doubling, so that similar requests share blocks.
size_t SizeClass(size_t size) {
  if (size < kSmallestPooled) return size + (size == 0);
  const size_t step = size_t{1} << (61 - __builtin_clzll(size));
  return (size + step - 1) & ~(step - 1);
}

class Pool {
 public:
  std::mutex mutex;

  char* Take(size_t capacity) {
    const std::lock_guard lock(mutex);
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
    const uint64_t limit = LimitOf(Memory::kIdleBlocks);
    std::unique_lock lock(mutex);
    try {
      idle_.push_back({data, capacity});
    } catch (const std::bad_alloc&) {
      return std::free(data);
    }
    for (idle_bytes_ += capacity; idle_bytes_ > limit; lock.lock()) {
      const Entry oldest = idle_.front();
      idle_.pop_front();
      idle_bytes_ -= oldest.capacity;
      lock.unlock();  // Giving pages back to the system takes long.
      std::free(oldest.data);
    }
  }

 private:
  struct Entry {
    char* data;
    size_t capacity;
  };

  std::deque<Entry> idle_;  // Oldest first.
  size_t idle_bytes_ = 0;
};

bool IsPooled(size_t capacity) {
  return capacity >= kSmallestPooled && capacity <= LimitOf(Memory::kIdleBlocks);
}

char* Allocate(size_t capacity) {
  const bool huge = capacity >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data,
                     huge                          ? kHugePage
                     : capacity >= kSmallestPooled ? kPage
                                                   : 64,
                     capacity) != 0)
    throw std::bad_alloc();
  if (huge) madvise(data, capacity, MADV_HUGEPAGE);
  return static_cast<char*>(data);
}

}  // namespace

Block::Block(size_t size)
    : capacity_(SizeClass(size)),
      data_(IsPooled(capacity_) ? Inherited<Pool>().Take(capacity_) : nullptr) {
  if (data_ == nullptr) data_ = Allocate(capacity_);
}

Block::~Block() {
  IsPooled(capacity_) ? Inherited<Pool>().Give(data_, capacity_) : std::free(data_);
}

}  // namespace dataops
