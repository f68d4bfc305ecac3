// The threads, memory and descriptors that all readers of the process may use together. Python's
// `configure` sets them.
#ifndef CC_CORE_BASE_LIMITS_H_
#define CC_CORE_BASE_LIMITS_H_

#include <cstddef>
#include <cstdint>
#include <string>

namespace dataops {

struct Limits {
  size_t threads = 0;  // Compute threads, with the consumer's own.
  uint64_t memory_bytes = 0;
  size_t open_files = 0;
};

// Zero leaves a limit as it is. Readers that are running follow soon.
void SetLimits(const Limits& limits);

// What was set, or else a default that suits the machine.
size_t ThreadLimit();
uint64_t MemoryLimit();
size_t OpenFileLimit();

// How MemoryLimit() is divided, in sixteenths. kPinned is for blocks that tensors keep alive.
enum class Memory { kReadAhead = 11, kPinned = 2, kIndexes = 2, kIdleBlocks = 1 };
inline uint64_t LimitOf(Memory use) { return MemoryLimit() / 16 * static_cast<int>(use); }

// The tightest limits of the process's control groups, where zero is none. Files are looked for
// below `root`, which only tests set.
Limits ControlGroupLimits(const std::string& root = "");

}  // namespace dataops

#endif  // CC_CORE_BASE_LIMITS_H_
