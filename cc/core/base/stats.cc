#include "cc/core/base/stats.h"

#include <atomic>

namespace dataops {

namespace {

struct alignas(64) Total {
  std::atomic<uint64_t> value;
};
Total totals[static_cast<int>(Stat::kCount)];

}  // namespace

void Count(Stat stat, uint64_t amount) {
  totals[static_cast<int>(stat)].value.fetch_add(amount, std::memory_order_relaxed);
}

uint64_t TotalOf(Stat stat) { return totals[static_cast<int>(stat)].value; }

}  // namespace dataops
