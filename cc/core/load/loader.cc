#include "cc/core/load/loader.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cc/core/load/permutation.h"

namespace dataops {
namespace {

// Bounds the requests in a checkpoint, too.
constexpr size_t kMostJobs = 32;

void DropLostRows(std::vector<std::string_view>* records, std::vector<uint64_t>* slots) {
  size_t kept = 0;
  for (size_t row = 0; row < records->size(); ++row) {
    if ((*records)[row].data() == nullptr) continue;
    (*records)[kept] = (*records)[row];
    (*slots)[kept++] = (*slots)[row];
  }
  records->resize(kept);
}

}  // namespace

Loader::Loader(const FileSystem& files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options)
    : plan_(std::move(plan)),
      options_(std::move(options)),
      depth_(std::min(2 * options_.threads + 3, kMostJobs)),
      catalog_(files, plan_->manifest(), options_.index),
      planner_(*plan_->manifest(), plan_->schedule(), plan_->order()),
      workers_(options_.threads, [this](Workers::Lock& lock, const Cancelled& cancelled) {
        bool worked = false;
        planning_failure_ = CatchOutOfMemory([&] {
          worked = DoTask(lock, cancelled);
          return Status();
        });
        return worked;
      }) {}

void Loader::Request(BatchRange batches) {
  if (batches.begin == batches.end) return;
  const Workers::Lock lock = workers_.Acquire();
  if (!requests_.empty() && requests_.back().end == batches.begin) {
    requests_.back().end = batches.end;
  } else {
    requests_.push_back(batches);
  }
}

bool Loader::WantsRequests() {
  const Workers::Lock lock = workers_.Acquire();
  uint64_t batches = 0;
  for (const BatchRange& range : requests_) batches += range.end - range.begin;
  return batches < depth_;
}

bool Loader::HasRequests() {
  const Workers::Lock lock = workers_.Acquire();
  return !requests_.empty();
}

Status Loader::Next(const Cancelled& cancelled, std::any* product) {
  Workers::Lock lock = workers_.Acquire();
  const auto done = [this] { return !jobs_.empty() && jobs_.front().state == Job::State::kDone; };
  DATAOPS_RETURN_IF_ERROR(
      workers_.Await(lock, [&] { return done() || !planning_failure_.ok(); }, cancelled));
  if (!done()) return std::exchange(planning_failure_, {});
  Job& job = jobs_.front();
  while (losses_reported_ < job.losses.size()) {
    const Loss& loss = job.losses[losses_reported_++];
    if (!loss.damage_begin) return loss.error;
    DATAOPS_RETURN_IF_ERROR(
        options_.policy.Judge(plan_->manifest()->path(loss.file), *loss.damage_begin, loss.error));
  }
  const Status status = std::move(job.status);
  *product = std::move(job.product);
  losses_reported_ = 0;
  jobs_.pop_front();
  if (++requests_.front().begin == requests_.front().end) requests_.pop_front();
  workers_.Wake();
  return status;
}

bool Loader::DoTask(Workers::Lock& lock, const Cancelled& cancelled) {
  PlanJobs();
  if (plan_->uses_windows()) PlanWindows();
  for (Job& job : jobs_) {
    if (job.state != Job::State::kNew) continue;
    WindowRef window;
    for (const WindowRef& candidate : windows_) {
      if (candidate->plan().Covers(job.batch) && candidate->complete()) window = candidate;
    }
    if (plan_->uses_windows() && !window) break;
    job.state = Job::State::kRunning;
    job.status = workers_.Unlocked(lock, [&] { return Run(job, window.get(), cancelled); });
    job.state = job.status.code() == Code::kCancelled ? Job::State::kNew : Job::State::kDone;
    return true;
  }
  // One window after another, because each goes on where the last one stopped inflating.
  for (const WindowRef& window : windows_) {
    if (!window->complete()) return ReadPart(window, lock, cancelled);
  }
  return false;
}

void Loader::PlanJobs() {
  uint64_t passed = 0;
  for (const BatchRange& range : requests_) {
    while (jobs_.size() < depth_ && jobs_.size() - passed < range.end - range.begin) {
      const uint64_t batch = range.begin + jobs_.size() - passed;
      jobs_.emplace_back().batch = batch;
    }
    passed += range.end - range.begin;
    if (jobs_.size() < passed) return;
  }
}

void Loader::PlanWindows() {
  if (requests_.empty()) return;
  const uint64_t first = requests_.front().begin;
  while (!windows_.empty() && !windows_.front()->plan().Covers(first)) windows_.pop_front();
  if (windows_.empty()) windows_.push_back(std::make_shared<Window>(planner_.PlanAround(first)));
  if (windows_.size() > 1) return;
  for (const BatchRange& range : requests_) {
    const uint64_t next = std::max(range.begin, windows_.front()->plan().end_batch);
    if (next >= range.end) continue;
    return windows_.push_back(std::make_shared<Window>(planner_.PlanAround(next)));
  }
}

bool Loader::ReadPart(WindowRef window, Workers::Lock& lock, const Cancelled& cancelled) {
  later_cursors_.reserve(later_cursors_.size() + options_.threads + 1);
  const std::optional<size_t> part = window->Claim();
  if (!part) return false;
  const Segment& segment = window->plan().segments[*part];
  const Manifest& manifest = *plan_->manifest();
  const FileSummary& summary = manifest.summary(segment.file);
  CursorRef cursor = TakeCursor(segment);
  Gathered gathered;
  const Status status = workers_.Unlocked(lock, [&] {
    if (summary.compression != Compression::kNone) {
      if (!cursor) cursor = std::make_unique<InflateCursor>(catalog_, segment.file);
      return cursor->Read(segment.first, segment.count, cancelled, &gathered);
    }
    std::vector<uint64_t> slots(segment.count);
    std::iota(slots.begin(), slots.end(), manifest.first_slot(segment.file) + segment.first);
    return Gather(catalog_, slots, cancelled, &gathered);
  });
  window->Deliver(*part, status, std::move(gathered));
  if (status.ok() && cursor && cursor->slot() < summary.slots) {
    later_cursors_.push_back(std::move(cursor));
  }
  if (window->complete()) cursors_ = std::exchange(later_cursors_, {});
  return true;
}

// The one that has the least to inflate before it reaches `segment`, or null.
Loader::CursorRef Loader::TakeCursor(const Segment& segment) {
  CursorRef* best = nullptr;
  for (CursorRef& cursor : cursors_) {
    if (cursor && cursor->file() == segment.file && cursor->slot() <= segment.first &&
        (!best || cursor->slot() > (*best)->slot())) {
      best = &cursor;
    }
  }
  return best ? std::move(*best) : nullptr;
}

Status Loader::Run(Job& job, const Window* window, const Cancelled& cancelled) {
  const Manifest& manifest = *plan_->manifest();
  const Slice slice = plan_->schedule().SliceOf(job.batch);
  Gathered gathered;
  std::vector<uint64_t> slots;
  if (window != nullptr) {
    DATAOPS_RETURN_IF_ERROR(window->Draw(manifest, slice, &gathered, &slots));
  } else {
    slots.resize(slice.size);
    std::iota(slots.begin(), slots.end(), slice.place);
    if (plan_->order().shuffle == Shuffle::kGlobal) {
      Permutation(manifest.slots(), HashPair(plan_->order().seed, slice.step.epoch)).Apply(&slots);
    }
    DATAOPS_RETURN_IF_ERROR(Gather(catalog_, slots, cancelled, &gathered));
  }
  job.losses = std::move(gathered.losses);
  if (!job.losses.empty()) {
    if (plan_->schedule().options().drop_remainder) return {};
    DropLostRows(&gathered.batch.records, &slots);
  }
  const auto describe = [&](size_t row) {
    const size_t file = manifest.FileOf(slots[row]);
    return Concat(manifest.path(file), ": record ", slots[row] - manifest.first_slot(file),
                  " (row ", row, ")");
  };
  return options_.finish(gathered.batch, describe, &job.product);
}

void Loader::Save(FieldWriter* fields) {
  const Workers::Lock lock = workers_.Acquire();
  fields->Number(plan_->manifest()->digest());
  fields->Number(plan_->digest());
  fields->Number(losses_reported_);
  fields->Number(requests_.size());
  for (const BatchRange& range : requests_) {
    fields->Number(range.begin);
    fields->Number(range.end);
  }
}

Status Loader::Restore(FieldReader* fields, const Cancelled& cancelled) {
  const uint64_t files = fields->Number(), arguments = fields->Number();
  const uint64_t losses_reported = fields->Number(), count = fields->Number();
  if (!fields->Expect(count <= kMostJobs)) return {};
  if (files != plan_->manifest()->digest()) {
    return Status(Code::kFailedPrecondition,
                  "the checkpoint was saved with other files, or the files have changed since");
  }
  if (arguments != plan_->digest()) {
    return Status(Code::kFailedPrecondition,
                  "the checkpoint was saved with other arguments to load. To go on with another "
                  "batch size, shard count or number of epochs, use start= instead.");
  }
  DATAOPS_RETURN_IF_ERROR(catalog_.CheckAll(cancelled));
  for (uint64_t i = 0; i < count; ++i) {
    const BatchRange range{fields->Number(), fields->Number()};
    if (!fields->Expect(range.begin < range.end && range.end <= plan_->schedule().batches())) break;
    Request(range);
  }
  losses_reported_ = losses_reported;
  return {};
}

}  // namespace dataops
