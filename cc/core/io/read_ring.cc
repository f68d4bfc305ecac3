#include "cc/core/io/read_ring.h"

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"

namespace dataops {
namespace {

constexpr unsigned kEntries = 256;
constexpr size_t kLongestRead = 1 << 30;

template <typename T>
T* Map(int ring, size_t bytes, off_t part) {
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
  return memory == MAP_FAILED ? nullptr : static_cast<T*>(memory);
}

// For one thread at a time.
class ReadRing {
 public:
  ReadRing();
  ~ReadRing();
  ReadRing(const ReadRing&) = delete;
  ReadRing& operator=(const ReadRing&) = delete;

  // Returns whether the ring is worth using again.
  bool ReadCached(int descriptor, ReadRequest* requests, size_t count);

 private:
  bool Submit(int descriptor, ReadRequest* requests, unsigned count);
  unsigned* Field(unsigned offset) const { return reinterpret_cast<unsigned*>(queues_ + offset); }

  const std::unique_ptr<io_uring_params> layout_;
  int ring_ = -1;
  size_t queues_bytes_ = 0;
  char* queues_ = nullptr;
  io_uring_sqe* entries_ = nullptr;
  bool usable_ = false;
};

struct Rings {
  // Some sandboxes kill a process that so much as asks for a ring.
  Rings() {
    const char* const setting = std::getenv("DATAOPS_IO_URING");
    allowed = setting == nullptr || std::string_view(setting) != "0";
  }

  std::atomic<bool> allowed;
  std::mutex mutex;
  std::vector<std::unique_ptr<ReadRing>> idle;
};

ReadRing::ReadRing() : layout_(new io_uring_params{}) {
  ring_ = syscall(SYS_io_uring_setup, kEntries, layout_.get());
  // The second feature came with IORING_OP_READ.
  constexpr unsigned kNeeded = IORING_FEAT_SINGLE_MMAP | IORING_FEAT_RW_CUR_POS;
  if (ring_ < 0 || (layout_->features & kNeeded) != kNeeded) return;
  queues_bytes_ = std::max(layout_->sq_off.array + kEntries * sizeof(unsigned),
                           layout_->cq_off.cqes + layout_->cq_entries * sizeof(io_uring_cqe));
  queues_ = Map<char>(ring_, queues_bytes_, IORING_OFF_SQ_RING);
  entries_ = Map<io_uring_sqe>(ring_, kEntries * sizeof *entries_, IORING_OFF_SQES);
  usable_ = queues_ != nullptr && entries_ != nullptr;
}

ReadRing::~ReadRing() {
  if (entries_ != nullptr) munmap(entries_, kEntries * sizeof *entries_);
  if (queues_ != nullptr) munmap(queues_, queues_bytes_);
  if (ring_ >= 0) close(ring_);
}

bool ReadRing::ReadCached(int descriptor, ReadRequest* requests, size_t count) {
  for (size_t first = 0; usable_ && first < count; first += kEntries) {
    usable_ = Submit(descriptor, requests + first, std::min<size_t>(kEntries, count - first));
  }
  return usable_;
}

bool ReadRing::Submit(int descriptor, ReadRequest* requests, unsigned count) {
  unsigned* const submitted = Field(layout_->sq_off.tail);
  for (unsigned i = 0; i < count; ++i) {
    io_uring_sqe& entry = entries_[i] = {};
    entry.opcode = IORING_OP_READ;
    entry.rw_flags = RWF_NOWAIT;
    entry.fd = descriptor;
    entry.off = requests[i].offset;
    entry.addr = reinterpret_cast<uintptr_t>(requests[i].out);
    entry.len = std::min(requests[i].size, kLongestRead);
    entry.user_data = i;
    Field(layout_->sq_off.array)[(*submitted + i) % kEntries] = i;
  }
  __atomic_store_n(submitted, *submitted + count, __ATOMIC_RELEASE);
  const long accepted = syscall(SYS_io_uring_enter, ring_, count, 0, 0, nullptr, 0);

  // The buffers belong to the kernel until every accepted read has completed.
  bool supported = accepted == count;
  unsigned* const seen = Field(layout_->cq_off.head);
  const auto* const completions = reinterpret_cast<io_uring_cqe*>(Field(layout_->cq_off.cqes));
  for (long done = 0; done < accepted; ++done) {
    while (*seen == __atomic_load_n(Field(layout_->cq_off.tail), __ATOMIC_ACQUIRE)) {
      syscall(SYS_io_uring_enter, ring_, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
    }
    const io_uring_cqe& completion = completions[*seen % layout_->cq_entries];
    requests[completion.user_data].read = std::max(completion.res, 0);
    supported &= completion.res != -EOPNOTSUPP;
    __atomic_store_n(seen, *seen + 1, __ATOMIC_RELEASE);
  }
  return supported;
}

}  // namespace

bool ReadCachedTogether(int descriptor, ReadRequest* requests, size_t count) {
  constexpr size_t kFewestRequests = 4;
  if (count < kFewestRequests) return false;
  Rings& rings = PerProcess<Rings>();
  if (!rings.allowed) return false;
  std::unique_lock lock(rings.mutex);
  if (rings.idle.empty()) rings.idle.push_back(std::make_unique<ReadRing>());
  std::unique_ptr<ReadRing> ring = std::move(rings.idle.back());
  rings.idle.pop_back();
  lock.unlock();
  if (!ring->ReadCached(descriptor, requests, count)) return rings.allowed = false;
  lock.lock();
  if (rings.idle.size() < ThreadLimit()) rings.idle.push_back(std::move(ring));
  return true;
}

}  // namespace dataops
