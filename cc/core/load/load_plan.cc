#include "cc/core/load/load_plan.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/random.h"

namespace dataops {

Status LoadPlan::Create(std::shared_ptr<const Manifest> manifest, const ScheduleOptions& schedule,
                        const OrderOptions& order, std::shared_ptr<const LoadPlan>* created) {
  constexpr uint64_t kFewestUnits = 8;
  auto plan = std::make_shared<LoadPlan>();
  DATAOPS_RETURN_IF_ERROR(Schedule::Create(manifest->slots(), schedule, &plan->schedule_));
  if (order.shuffle == Shuffle::kGlobal) {
    DATAOPS_RETURN_IF_ERROR(manifest->RequirePlain("shuffle=\"global\"", "Use shuffle=\"window\""));
  }
  if (order.window_bytes == 0)
    return Status(Code::kInvalidArgument, "window_bytes must be positive");
  if (order.shuffle == Shuffle::kWindow && plan->schedule_.first_step().origin != 0) {
    return Error(Code::kInvalidArgument, "shuffle=\"window\" resumes only at a step boundary, but ",
                 "start=", schedule.start, " lies inside a step of ", plan->schedule_.step_size(),
                 " records. Use position_after, with the earlier batch size and shard count.");
  }
  const uint64_t units = order.shuffle == Shuffle::kWindow
                             ? WindowPlanner(*manifest, plan->schedule_, order).spans()
                         : manifest->compressed_files() > 0 ? manifest->files()
                                                            : 0;
  plan->units_per_epoch_ = units >= kFewestUnits ? units : 0;
  plan->manifest_ = std::move(manifest);
  plan->order_ = order;
  *created = std::move(plan);
  return {};
}

uint64_t LoadPlan::digest() const {
  const ScheduleOptions& options = schedule_.options();
  uint64_t digest = HashPair(order_.shuffle == Shuffle::kNone ? 0 : order_.seed,
                             order_.shuffle == Shuffle::kWindow ? order_.window_bytes : 0);
  for (const int64_t argument :
       {static_cast<int64_t>(order_.shuffle), options.batch_size, options.epochs.value_or(-1),
        options.start, options.pipeline, options.pipelines, options.replicas_each,
        static_cast<int64_t>(options.drop_remainder)}) {
    digest = HashPair(digest, argument);
  }
  return digest;
}

BatchRange LoadPlan::BatchesOf(uint64_t unit) const {
  if (units_per_epoch_ == 0) {
    const uint64_t each = schedule_.options().replicas_each;
    const uint64_t begin = std::min<__uint128_t>(__uint128_t{unit} * each, schedule_.batches());
    return {begin, std::min(begin + each, schedule_.batches())};
  }
  const uint64_t epoch = schedule_.first_step().epoch + unit / units_per_epoch_;
  const auto first_batch = [&](uint64_t part) {
    const uint64_t size = schedule_.step_size();
    return schedule_.BatchAt(epoch, order_.shuffle == Shuffle::kWindow
                                        ? schedule_.FirstStepOf(part, units_per_epoch_)
                                        : (manifest_->first_slot(part) + size - 1) / size);
  };
  return {first_batch(unit % units_per_epoch_), first_batch(unit % units_per_epoch_ + 1)};
}

}  // namespace dataops
