// A record that does not fit the features that were asked for.
#ifndef CC_CORE_BASE_MISMATCH_H_
#define CC_CORE_BASE_MISMATCH_H_

#include <cstddef>
#include <string>

namespace dataops {

struct Mismatch {
  size_t row;
  std::string problem;
};

}  // namespace dataops

#endif  // CC_CORE_BASE_MISMATCH_H_
