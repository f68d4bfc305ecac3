// The cores and memory that the process may use, from which limits.cc takes its defaults.
#ifndef CC_CORE_BASE_MACHINE_H_
#define CC_CORE_BASE_MACHINE_H_

#include <string>

#include "cc/core/base/limits.h"

namespace dataops {

struct Machine {
  static Machine Current();

  // For one of the `workers` of one of the host's `ranks`. Neither may be zero.
  Limits PartFor(size_t ranks, size_t workers) const;

  size_t own_cores = 1;
  // All ranks share these. They are more than its own if a launcher has bound each rank to some.
  size_t job_cores = 1;
  uint64_t memory_bytes = 0;
};

// The tightest limits of the process's control groups, where zero is none. Files are looked for
// below `root`, which only tests set.
Limits ControlGroupLimits(const std::string& root = "");

}  // namespace dataops

#endif  // CC_CORE_BASE_MACHINE_H_
