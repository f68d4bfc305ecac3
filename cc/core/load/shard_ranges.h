// Which offsets of an epoch a pipeline has under shuffle=True.
//
// The offsets that remain are cut into one *shard* for each pipeline, so that pipelines read
// different windows. A run that goes on with other pipelines cuts anew what the earlier ones have
// left.
#ifndef CC_CORE_LOAD_SHARD_RANGES_H_
#define CC_CORE_LOAD_SHARD_RANGES_H_

#include <string_view>

#include "cc/core/load/range.h"
#include "cc/core/load/schedule.h"

namespace dataops {

// The shard of this pipeline among `offsets`.
Range ShardRange(uint64_t offsets, const ScheduleOptions& options);

// Its offsets in the epoch in which it starts. `history` holds three numbers for each earlier run
// in this epoch: its pipelines, their replicas, and the records that each replica took. Whatever
// more lies before the start was taken by these pipelines.
Status FirstEpochRanges(const Schedule& schedule, std::string_view history, RangeList* shard);

}  // namespace dataops

#endif  // CC_CORE_LOAD_SHARD_RANGES_H_
