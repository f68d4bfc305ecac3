// Which offsets of an epoch each pipeline has under a window shuffle. LoadPlan and InterleavedOrder
// call it. Each pipeline gets one contiguous range, so that pipelines read different windows. A run
// that resumes with another number of pipelines divides anew what the earlier runs have left.
//
// Example: of 100 offsets, two pipelines have 0..49 and 50..99, and stop after 20 records each.
// That leaves 20..49 and 70..99. Three pipelines then get 20..39; 40..49 and 70..79; and 80..99.
#ifndef CC_CORE_LOAD_SHARD_RANGES_H_
#define CC_CORE_LOAD_SHARD_RANGES_H_

#include <string_view>

#include "cc/core/load/range.h"
#include "cc/core/load/schedule.h"

namespace dataops {

// The range that this pipeline has if `count` offsets are divided.
Range ShardRange(uint64_t count, const ScheduleOptions& options);

// This pipeline's offsets in the epoch in which it starts. `history` holds three numbers for each
// earlier run in that epoch: its pipelines, the replicas of each, and the records that each replica
// took. Any other records before `start` count as taken by the present pipelines.
Status FirstEpochRanges(const Schedule& schedule, std::string_view history, RangeList* shard);

}  // namespace dataops

#endif  // CC_CORE_LOAD_SHARD_RANGES_H_
