#include "cc/core/load/loader.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"

namespace dataops {
namespace {

// Bounds the requests in a checkpoint, too.
constexpr size_t kMostJobs = 32;

// `rows` leads back to those of the whole batch.
void DropNullRows(std::vector<std::string_view>* records, std::vector<uint64_t>* rows) {
  if (rows->empty()) AppendNumbers({0, records->size()}, rows);
  size_t kept = 0;
  for (size_t row = 0; row < records->size(); ++row) {
    if ((*records)[row].data() == nullptr) continue;
    (*records)[kept] = (*records)[row];
    (*rows)[kept++] = (*rows)[row];
  }
  records->resize(kept);
}

std::string DescribeSlot(const Manifest& manifest, uint64_t slot) {
  const size_t file = manifest.FileOf(slot);
  return Concat(manifest.path(file), ": record ", slot - manifest.first_slot(file));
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
      windows_(*plan_, catalog_, workers_, std::min(options_.threads + 1, ThreadLimit()),
               options_.index.warn),
      workers_(options_.threads, [this](Workers::Lock& lock, const Cancelled& cancelled) {
        bool worked = false;
        planning_failure_ = CatchOutOfMemory([&] {
          worked = DoTask(lock, cancelled);
          return Status();
        });
        return worked;
      }) {}

void Loader::Request(Range batches) {
  if (batches.size() == 0) return;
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
  for (const Range& range : requests_) batches += range.size();
  return batches < (catalog_.latency()->slow() ? kMostJobs : depth());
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
  while (losses_reported_ - job.losses.size() < job.mismatches.size())
    DATAOPS_RETURN_IF_ERROR(Judge(job.mismatches[losses_reported_++ - job.losses.size()]));
  const Status status = std::move(job.status);
  *product = std::move(job.product);
  if (status.ok()) Count(Stat::kRecords, job.rows);
  losses_reported_ = tries_ = 0;
  ++taken_;
  jobs_.pop_front();
  if (++requests_.front().begin == requests_.front().end) requests_.pop_front();
  workers_.Wake();
  return status;
}

Status Loader::Judge(const LeftOut& mismatch) {
  if (mismatched_.count(mismatch.slot) > 0) return {};
  if (mismatched_.size() >= options_.max_mismatches) {
    return Error(Code::kInvalidArgument, "more than max_corruptions=", options_.max_mismatches,
                 " records do not fit the features: ", mismatch.message);
  }
  mismatched_.insert(mismatch.slot);
  options_.index.warn("Skipping a record that does not fit the features: " + mismatch.message);
  return {};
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
      return IsTransient(failure->error) && ++tries_ < kMaxReadAttempts ? failure->error : Status();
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
  if (plan_->order().shuffle != Shuffle::kGlobal || !catalog_.latency()->slow())
    return std::min(for_cores, kMostJobs);
  return std::clamp<uint64_t>(kScatteredReadsAtOnce / plan_->schedule().options().batch_size, 2,
                              kMostJobs);
}

bool Loader::DoTask(Workers::Lock& lock, const Cancelled& cancelled) {
  if (is_pausing_ || requests_.empty()) return false;
  if (!quota_) quota_.emplace(workers_.Locked([this] { GiveBack(); }));
  PlanJobs();
  uint64_t first_unstarted = 0;
  for (const Job& job : jobs_) {
    if (job.state == Job::State::kNew || windows_.IsRequired()) break;
    first_unstarted = job.batch + 1;
  }
  windows_.Plan(requests_, first_unstarted);
  Account();
  for (Job& job : jobs_) {
    if (job.state == Job::State::kRunning || job.state == Job::State::kDone) continue;
    bool is_read = false;
    const StageRef stage = job.gatherer ? nullptr : windows_.Covering(job.batch, &is_read);
    if (!MayRun(job, stage.get(), is_read)) continue;
    Run(job, stage, lock, cancelled);
    return true;
  }
  return windows_.Work(lock, *quota_, cancelled);
}

void Loader::PlanJobs() {
  const size_t depth = this->depth();
  uint64_t passed = 0;
  for (const Range& range : requests_) {
    while (jobs_.size() < depth && jobs_.size() - passed < range.size()) {
      const uint64_t batch = range.begin + jobs_.size() - passed;
      jobs_.emplace_back().batch = batch;
    }
    passed += range.size();
    if (jobs_.size() < passed) return;
  }
}

bool Loader::MayRun(const Job& job, const Stage* stage, bool is_read) {
  if (job.gatherer) return !IsInFlight(job.gatherer->awaited());
  const bool is_first = &job == &jobs_.front();
  if (stage == nullptr) {
    if (windows_.IsWanted()) return false;
  } else if (!is_read) {
    // The first batch does not wait for parts that it has no record of.
    return is_first && (!job.missing || job.missing->state == Window::Part::State::kRead);
  }
  return is_first || quota_->Admits(batch_bytes_);
}

void Loader::Run(Job& job, const StageRef& stage, Workers::Lock& lock, const Cancelled& cancelled) {
  if (!job.gatherer) {
    job.failures_seen = stage ? failures_at_retry_ : failures_;
    job.bytes = batch_bytes_;
  }
  job.state = Job::State::kRunning;
  job.missing = nullptr;
  uint64_t bytes = 0;
  const Window::Part* missing = nullptr;
  job.status = workers_.Unlocked(lock, [&] {
    Gathered gathered;
    DATAOPS_RETURN_IF_ERROR(stage ? stage->Draw(*plan_, job.batch, &gathered, &missing)
                                  : Gather(job, cancelled, &gathered));
    return Finish(job, stage.get(), std::move(gathered), &bytes);
  });
  if (job.status.pending() && !stage) {
    job.state = Job::State::kWaiting;
    workers_.WakeAfter(*job.gatherer->awaited());
  } else if (job.status.pending() || job.status.code() == Code::kCancelled) {
    job = {job.batch};
    if (missing != nullptr) job.missing = {stage, missing};
  } else {
    job.state = Job::State::kDone;
    job.bytes = bytes;
    batch_bytes_ = std::max(bytes, batch_bytes_ - batch_bytes_ / 8);
  }
}

Status Loader::Gather(Job& job, const Cancelled& cancelled, Gathered* gathered) {
  const Manifest& manifest = *plan_->manifest();
  if (!job.gatherer) {
    const std::vector<uint64_t> slots = plan_->SlotsOf(job.batch);
    job.gatherer = std::make_unique<Gatherer>(catalog_, slots);
    if (plan_->order().shuffle == Shuffle::kNone && !slots.empty()) {  // Ahead of its turn.
      catalog_.Open(std::min(manifest.FileOf(slots.back() + 1) + 1, manifest.files() - 1));
    }
  }
  DATAOPS_RETURN_IF_ERROR(job.gatherer->Step(cancelled));
  *gathered = std::exchange(job.gatherer, nullptr)->TakeResult();
  return {};
}

Status Loader::Finish(Job& job, const Stage* stage, Gathered gathered, uint64_t* bytes) const {
  RecordBatch& batch = gathered.batch;
  std::vector<uint64_t> slots, rows;  // Only trouble needs them.
  const auto slot_of = [&](size_t row) {
    if (slots.empty())
      slots = stage ? stage->SlotsOf(*plan_, job.batch) : plan_->SlotsOf(job.batch);
    return slots[rows.empty() ? row : rows[row]];
  };
  const auto describe = [&](size_t row) {
    return Concat(DescribeSlot(*plan_->manifest(), slot_of(row)), " (row ", row, ")");
  };
  const bool may_shorten = !plan_->schedule().options().drop_remainder;
  job.losses = std::move(gathered.losses);
  if (!job.losses.empty()) {
    if (!may_shorten) return {};
    DropNullRows(&batch.records, &rows);
  }
  // A view would keep a whole window alive. Without the copy, parsing hides the wait for memory.
  const auto is_kept = [&](std::string_view record) {
    return record.size() >= options_.copies_below;
  };
  if (stage != nullptr && std::any_of(batch.records.begin(), batch.records.end(), is_kept))
    batch.Compact();
  Status status = options_.finish(batch, describe, &job.product, bytes);
  if (status.code() == Code::kInvalidArgument && options_.find_mismatches && may_shorten) {
    for (const auto& [row, problem] : options_.find_mismatches(batch)) {
      job.mismatches.push_back(
          {slot_of(row), Concat(DescribeSlot(*plan_->manifest(), slot_of(row)), ": ", problem)});
      batch.records[row] = {};
    }
    DropNullRows(&batch.records, &rows);
    if (!job.mismatches.empty()) status = options_.finish(batch, describe, &job.product, bytes);
  }
  job.rows = batch.records.size();
  for (const BlockRef& block : batch.blocks) *bytes += block->capacity();
  return status;
}

void Loader::Account() {
  uint64_t bytes = windows_.held();
  for (const Job& job : jobs_) bytes += job.bytes;
  quota_->Hold(bytes);
}

// What is needed last goes first.
void Loader::GiveBack() {
  const auto holds_too_much = [this] {
    Account();
    return quota_->held() > MemoryQuota::share();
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
  for (const Range& range : requests_) {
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
    const Range range{fields->Number(), fields->Number()};
    if (!fields->Expect(range.begin < range.end && range.end <= plan_->schedule().batches())) break;
    Request(range);
  }
  losses_reported_ = losses_reported;
  return {};
}

}  // namespace dataops
