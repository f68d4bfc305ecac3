// Which places of an epoch a pipeline has under shuffle=True.
//
// The places that remain are cut into one *stretch* for each pipeline, so that pipelines read
// different windows. A run that goes on with other pipelines cuts anew what the earlier ones have
// left.
#ifndef CC_CORE_LOAD_STRETCHES_H_
#define CC_CORE_LOAD_STRETCHES_H_

#include <string_view>

#include "cc/core/load/range.h"
#include "cc/core/load/schedule.h"

namespace dataops {

// The stretch of this pipeline among `places`.
Range StretchOf(uint64_t places, const ScheduleOptions& options);

// Its places in the epoch in which it starts. `history` holds three numbers for each earlier run in
// this epoch: its pipelines, their replicas, and the records that each replica took. Whatever more
// lies before the start was taken by these pipelines.
Status FirstStretch(const Schedule& schedule, std::string_view history, Line* stretch);

}  // namespace dataops

#endif  // CC_CORE_LOAD_STRETCHES_H_
