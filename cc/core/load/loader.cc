#include "cc/core/load/loader.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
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

uint64_t AverageBatchBytes(const LoadPlan& plan) {
  const Manifest& manifest = *plan.manifest();
  const uint64_t rows = std::min<uint64_t>(plan.schedule().options().batch_size, manifest.slots());
  return rows == 0 ? 0 : Scale(manifest.stream_bytes(), rows, manifest.slots());
}

}  // namespace

Loader::Loader(FileSystemRef files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options)
    : plan_(std::move(plan)),
      options_(std::move(options)),
      catalog_(std::move(files), plan_->manifest(), options_.index),
      batch_bytes_(AverageBatchBytes(*plan_)),
      windows_(*plan_, catalog_, workers_),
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
  return batches < (catalog_.pace()->slow() ? kMostJobs : depth());
}

bool Loader::HasRequests() {
  const Workers::Lock lock = workers_.Acquire();
  return !requests_.empty();
}

Status Loader::Next(const Cancelled& cancelled, std::any* product) {
  Workers::Lock lock = workers_.Acquire();
  DATAOPS_RETURN_IF_ERROR(AwaitFirst(lock, cancelled));
  Job& job = jobs_.front();
  while (losses_reported_ < job.losses.size()) {
    const Loss& loss = job.losses[losses_reported_++];
    if (!loss.damage_begin) return loss.error;
    DATAOPS_RETURN_IF_ERROR(
        options_.policy.Judge(plan_->manifest()->path(loss.file), *loss.damage_begin, loss.error));
  }
  const Status status = std::move(job.status);
  *product = std::move(job.product);
  if (status.ok()) Count(Stat::kRecords, job.rows);
  losses_reported_ = tries_ = 0;
  jobs_.pop_front();
  if (++requests_.front().begin == requests_.front().end) requests_.pop_front();
  workers_.Wake();
  return status;
}

// A read that failed before the latest report is done again, so no error is older than the last
// call.
Status Loader::AwaitFirst(Workers::Lock& lock, const Cancelled& cancelled) {
  const auto done = [this] { return !jobs_.empty() && jobs_.front().state == Job::State::kDone; };
  for (;;) {
    DATAOPS_RETURN_IF_ERROR(
        workers_.Await(lock, [&] { return done() || !planning_failure_.ok(); }, cancelled));
    if (!done()) return std::exchange(planning_failure_, {});
    const std::vector<Loss>& losses = jobs_.front().losses;
    const auto failure = std::find_if(losses.begin(), losses.end(),
                                      [](const Loss& loss) { return !loss.damage_begin; });
    if (losses_reported_ > 0 || failure == losses.end()) return {};
    if (jobs_.front().failures_seen == failures_) {
      ++failures_;
      return MayPass(failure->error) && ++tries_ < kTriesOfARead ? failure->error : Status();
    }
    DATAOPS_RETURN_IF_ERROR(RedoFirst(lock, cancelled));
  }
}

Status Loader::RedoFirst(Workers::Lock& lock, const Cancelled& cancelled) {
  const auto is_running = [](const Job& job) { return job.state == Job::State::kRunning; };
  is_pausing_ = true;
  const Status paused = workers_.Await(
      lock, [&] { return std::none_of(jobs_.begin(), jobs_.end(), is_running); }, cancelled);
  is_pausing_ = false;
  DATAOPS_RETURN_IF_ERROR(paused);
  windows_.Retry();
  failures_at_retry_ = failures_;
  jobs_.front() = {jobs_.front().batch};
  return {};
}

size_t Loader::depth() const {
  constexpr uint64_t kScatteredReadsAtOnce = 1024;
  const size_t for_cores = 2 * std::min(options_.threads, ThreadLimit() - 1) + 3;
  if (plan_->order().shuffle != Shuffle::kGlobal || !catalog_.pace()->slow())
    return std::min(for_cores, kMostJobs);
  return std::clamp<uint64_t>(kScatteredReadsAtOnce / plan_->schedule().options().batch_size, 2,
                              kMostJobs);
}

bool Loader::DoTask(Workers::Lock& lock, const Cancelled& cancelled) {
  if (is_pausing_ || requests_.empty()) return false;
  if (!allowance_) allowance_.emplace(workers_.Locked([this] { GiveBack(); }));
  PlanJobs();
  uint64_t first_unstarted = 0;
  for (const Job& job : jobs_) {
    if (job.state == Job::State::kNew || plan_->uses_windows()) break;
    first_unstarted = job.batch + 1;
  }
  windows_.Plan(requests_, first_unstarted);
  Account();
  for (Job& job : jobs_) {
    if (job.state == Job::State::kRunning || job.state == Job::State::kDone) continue;
    const WindowQueue::WindowRef window = job.gatherer ? nullptr : windows_.Covering(job.batch);
    if (!MayRun(job, window.get())) continue;
    Run(job, window.get(), lock, cancelled);
    return true;
  }
  return windows_.Work(lock, *allowance_, cancelled);
}

void Loader::PlanJobs() {
  const size_t depth = this->depth();
  uint64_t passed = 0;
  for (const BatchRange& range : requests_) {
    while (jobs_.size() < depth && jobs_.size() - passed < range.end - range.begin) {
      const uint64_t batch = range.begin + jobs_.size() - passed;
      jobs_.emplace_back().batch = batch;
    }
    passed += range.end - range.begin;
    if (jobs_.size() < passed) return;
  }
}

bool Loader::MayRun(const Job& job, const Window* window) {
  if (job.gatherer) return !IsUnderWay(job.gatherer->awaited());
  const bool is_first = &job == &jobs_.front();
  if (window == nullptr) {
    if (windows_.IsWanted()) return false;
  } else if (!windows_.IsRead(*window)) {
    // The first batch does not wait for parts that it has no record of.
    return is_first && (!job.missing_part || window->IsRead(*job.missing_part));
  }
  return is_first || allowance_->Admits(batch_bytes_);
}

void Loader::Run(Job& job, const Window* window, Workers::Lock& lock, const Cancelled& cancelled) {
  if (!job.gatherer) {
    job.failures_seen = window != nullptr ? failures_at_retry_ : failures_;
    job.bytes = batch_bytes_;
  }
  job.state = Job::State::kRunning;
  uint64_t bytes = 0;
  size_t missing_part = 0;
  job.status = workers_.Unlocked(lock, [&] {
    Gathered gathered;
    DATAOPS_RETURN_IF_ERROR(window == nullptr ? Gather(job, cancelled, &gathered)
                                              : window->Draw(*plan_->manifest(),
                                                             plan_->schedule().SliceOf(job.batch),
                                                             &gathered, &job.slots, &missing_part));
    return Finish(job, std::move(gathered), &bytes);
  });
  if (job.status.pending() && window == nullptr) {
    job.state = Job::State::kWaiting;
    workers_.WakeAfter(*job.gatherer->awaited());
  } else if (job.status.pending() || job.status.code() == Code::kCancelled) {
    const bool lacks_part = job.status.pending();
    job = {job.batch};
    if (lacks_part) job.missing_part = missing_part;
  } else {
    job.state = Job::State::kDone;
    job.bytes = bytes;
    batch_bytes_ = std::max(bytes, batch_bytes_ - batch_bytes_ / 8);
  }
}

Status Loader::Gather(Job& job, const Cancelled& cancelled, Gathered* gathered) {
  const Manifest& manifest = *plan_->manifest();
  if (!job.gatherer) {
    const Slice slice = plan_->schedule().SliceOf(job.batch);
    job.slots.resize(slice.size);
    std::iota(job.slots.begin(), job.slots.end(), slice.place);
    const bool shuffles = plan_->order().shuffle == Shuffle::kGlobal;
    if (shuffles)
      Permutation(manifest.slots(), HashPair(plan_->order().seed, slice.step.epoch))
          .Apply(&job.slots);
    job.gatherer = std::make_unique<Gatherer>(catalog_, job.slots);
    if (const uint64_t end = slice.place + slice.size; !shuffles && end < manifest.slots()) {
      catalog_.Open(
          std::min(manifest.FileOf(end) + 1, manifest.files() - 1));  // Ahead of its turn.
    }
  }
  DATAOPS_RETURN_IF_ERROR(job.gatherer->Step(cancelled));
  *gathered = std::exchange(job.gatherer, nullptr)->TakeResult();
  return {};
}

Status Loader::Finish(Job& job, Gathered gathered, uint64_t* bytes) const {
  const Manifest& manifest = *plan_->manifest();
  std::vector<uint64_t> slots = std::move(job.slots);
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
  job.rows = gathered.batch.records.size();
  const Status status = options_.finish(gathered.batch, describe, &job.product, bytes);
  for (const BlockRef& block : gathered.batch.blocks) *bytes += block->capacity();
  return status;
}

void Loader::Account() {
  uint64_t bytes = windows_.held();
  for (const Job& job : jobs_) bytes += job.bytes;
  allowance_->Hold(bytes);
}

// What is needed last goes first.
void Loader::GiveBack() {
  const auto holds_too_much = [this] {
    Account();
    return allowance_->held() > Allowance::share();
  };
  while (holds_too_much() && windows_.DropLast()) {
  }
  for (size_t i = jobs_.size(); i-- > 1 && holds_too_much();) {
    if (jobs_[i].state != Job::State::kRunning) jobs_[i] = {jobs_[i].batch};
  }
  Account();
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
