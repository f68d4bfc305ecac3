// The threads, memory and descriptors that all readers of the process may use together. Python's
// `configure` sets them.
#ifndef CC_CORE_BASE_LIMITS_H_
#define CC_CORE_BASE_LIMITS_H_

#include <cstddef>
#include <cstdint>

namespace dataops {

inline constexpr size_t kMaxThreads = 4096;  // `configure` allows no more.

struct Limits {
  size_t threads = 0;  // Compute threads, with the consumer's own.
  uint64_t memory_bytes = 0;
  size_t open_files = 0;
};

// Zero leaves a limit as it is. Readers that are running follow soon.
void SetLimits(const Limits& limits);

// Makes the defaults this process's part of the machine as it is now. The host has so many `ranks`,
// and this process is one of the `workers` of its rank.
void DivideMachine(size_t ranks, size_t workers);

// What was set, or else the default.
size_t ThreadLimit();
uint64_t MemoryLimit();
size_t OpenFileLimit();

// How MemoryLimit() is divided. kPinned is for blocks that tensors keep alive.
enum class Memory { kReadAhead, kPinned, kIndexes, kIdleBlocks };
uint64_t LimitOf(Memory use);

}  // namespace dataops

#endif  // CC_CORE_BASE_LIMITS_H_
