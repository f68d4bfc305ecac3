#include "cc/core/base/limits.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "cc/core/base/machine.h"

namespace dataops {

namespace {

std::atomic<size_t> thread_limit = 0, default_threads = 0;
std::atomic<uint64_t> memory_limit = 0, default_memory = 0;
std::atomic<size_t> open_file_limit = 0;

template <typename T>
T GivenOrDefault(const std::atomic<T>& given, const std::atomic<T>& usual) {
  if (const T limit = given; limit > 0) return limit;
  if (usual == 0) DivideMachine(1, 1);
  return usual;
}

}  // namespace

void SetLimits(const Limits& limits) {
  if (limits.threads > 0) thread_limit = limits.threads;
  if (limits.memory_bytes > 0) memory_limit = limits.memory_bytes;
  if (limits.open_files > 0) open_file_limit = limits.open_files;
}

void DivideMachine(size_t ranks, size_t workers) {
  const Limits limits = Machine::Current().PartFor(ranks, workers);
  default_threads = limits.threads;
  default_memory = limits.memory_bytes;
}

size_t ThreadLimit() { return GivenOrDefault(thread_limit, default_threads); }

uint64_t MemoryLimit() { return GivenOrDefault(memory_limit, default_memory); }

uint64_t LimitOf(Memory use) {
  // Most of a pinned block may be of no use, and more of them would make nothing faster.
  constexpr uint64_t kMostPinned = 128 << 20;
  const uint64_t sixteenth = MemoryLimit() / 16;
  if (use == Memory::kPinned) return std::min(2 * sixteenth, kMostPinned);
  return (use == Memory::kReadAhead ? 11 : use == Memory::kIndexes ? 2 : 1) * sixteenth;
}

size_t OpenFileLimit() {
  constexpr rlim_t kMostByDefault = 4096;
  if (open_file_limit > 0) return open_file_limit;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, 1, kMostByDefault);
}

}  // namespace dataops
