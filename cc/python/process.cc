// What holds for the whole process.
#include "cc/core/base/interrupt.h"
#include "cc/core/base/limits.h"
#include "cc/core/base/stats.h"
#include "cc/python/bindings.h"

namespace dataops {

namespace {

py::dict Stats() {
  const auto seconds = [](Stat stat) { return TotalOf(stat) / 1e9; };
  py::dict stats;
  stats["records"] = TotalOf(Stat::kRecords);
  stats["bytes_read"] = TotalOf(Stat::kBytesRead);
  stats["requests"] = TotalOf(Stat::kRequests);
  stats["damaged_ranges"] = TotalOf(Stat::kDamagedRanges);
  stats["mismatched_records"] = TotalOf(Stat::kMismatchedRecords);
  stats["cache_hit_bytes"] = TotalOf(Stat::kCacheHitBytes);
  stats["cache_miss_bytes"] = TotalOf(Stat::kCacheMissBytes);
  stats["waiting_seconds"] = seconds(Stat::kWaiting);
  stats["reading_seconds"] = seconds(Stat::kReading);
  stats["inflating_seconds"] = seconds(Stat::kInflating);
  stats["parsing_seconds"] = seconds(Stat::kParsing);
  return stats;
}

}  // namespace

void BindProcess(py::module_& module) {
  module.def("count_interrupts", &CountInterrupts);
  module.def("stats", &Stats);
  module.def("set_limits", [](size_t threads, uint64_t memory_bytes, size_t open_files) {
    SetLimits({threads, memory_bytes, open_files});
  });
  module.def("divide_machine", &DivideMachine);
  module.def("limits", [] { return std::tuple(ThreadLimit(), MemoryLimit(), OpenFileLimit()); });
}

}  // namespace dataops
