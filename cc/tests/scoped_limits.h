// Sets the process's limits for one test.
#ifndef CC_TESTS_SCOPED_LIMITS_H_
#define CC_TESTS_SCOPED_LIMITS_H_

#include "cc/core/base/limits.h"

namespace dataops {

class ScopedLimits {
 public:
  explicit ScopedLimits(const Limits& limits) { SetLimits(limits); }
  ~ScopedLimits() { SetLimits(usual_); }

 private:
  const Limits usual_{ThreadLimit(), MemoryLimit(), OpenFileLimit()};
};

}  // namespace dataops

#endif  // CC_TESTS_SCOPED_LIMITS_H_
