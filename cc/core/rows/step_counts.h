// The number of steps of each record of a data file, and the side file that keeps them in the index
// folder. `pack` and `sliding_windows` count once, and lay their rows out from these numbers.
// docs/rows.md describes the bytes.
#ifndef CC_CORE_ROWS_STEP_COUNTS_H_
#define CC_CORE_ROWS_STEP_COUNTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/status.h"

namespace dataops::rows {

using StepCounts = std::vector<uint32_t>;

// The counts of bad records, which have no steps.
inline constexpr uint32_t kDamaged = UINT32_MAX, kMismatched = UINT32_MAX - 1;
inline bool IsBad(uint32_t count) { return count >= kMismatched; }

// Layouts and the names of side files hold it.
uint64_t DigestOf(const StepCounts& counts);

inline constexpr size_t kStepFileHeaderBytes = 24;

std::string EncodeStepFile(const StepCounts& counts);
// Unset unless `bytes` are an intact side file of this version.
std::optional<StepCounts> DecodeStepFile(std::string_view bytes);

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_STEP_COUNTS_H_
