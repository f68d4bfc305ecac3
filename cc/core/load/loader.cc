#include "cc/core/load/loader.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/random.h"
#include "cc/core/base/stats.h"
#include "cc/core/io/cached_file.h"
#include "cc/core/load/row_builder.h"

namespace dataops {
namespace {

// Slow storage is read at least so many batches ahead.
constexpr size_t kSlowJobs = 32;
// In a checkpoint. There is at most one for each job.
constexpr size_t kMaxRequests = 2 * kMaxThreads + 1;

uint64_t BytesOf(const RecordBatch& batch) {
  uint64_t bytes = 0;
  for (const std::string_view record : batch.records) bytes += record.size();
  return bytes;
}

// A file in the disk cache may be read in less time than its bucket takes to open it.
void OpenAfter(size_t file, Catalog& catalog) {
  constexpr size_t kCachedFilesAhead = 8;
  const size_t last = catalog.manifest().files() - 1;
  const bool may_be_cached = MayBeCached(catalog.manifest().path(std::min(file, last)));
  for (size_t ahead = 1; ahead <= (may_be_cached ? kCachedFilesAhead : 1); ++ahead)
    catalog.Open(std::min(file + ahead, last));
}

uint64_t AverageBatchBytes(const LoadPlan& plan, const BatchFormat& format) {
  if (plan.has_rows()) {
    const uint64_t rows =
        std::min<uint64_t>(plan.schedule().options().batch_size, plan.schedule().records());
    return rows * plan.row_sources()[0].spec().row_bytes();
  }
  const Manifest& manifest = *plan.manifest();
  const uint64_t rows = std::min<uint64_t>(plan.schedule().options().batch_size, manifest.slots());
  const uint64_t decoded = format.decoded ? rows * format.decoded->row_bytes() : 0;
  return rows == 0 ? 0 : Scale(manifest.stream_bytes(), rows, manifest.slots()) + decoded;
}

}  // namespace

size_t LoaderOptions::ThreadsFor(int64_t num_threads) {
  return (num_threads <= 0 ? kMaxThreads : std::min<size_t>(num_threads, kMaxThreads)) - 1;
}

Loader::Loader(FileSystemRef files, std::shared_ptr<const LoadPlan> plan, LoaderOptions options)
    : plan_(std::move(plan)),
      options_(std::move(options)),
      catalog_(std::move(files), plan_->manifest(), options_.index),
      batch_bytes_(AverageBatchBytes(*plan_, options_.format)),
      windows_(*plan_, catalog_, scheduler_, std::min(options_.threads + 1, ThreadLimit()),
               options_.stride, options_.index.warn),
      scheduler_(*this, options_.threads) {}

void Loader::Request(Range batches) {
  if (batches.size() == 0) return;
  const Workers::Lock lock = scheduler_.Acquire();
  if (!requests_.empty() && requests_.back().end == batches.begin) {
    requests_.back().end = batches.end;
  } else {
    requests_.push_back(batches);
  }
}

bool Loader::WantsRequests() {
  const Workers::Lock lock = scheduler_.Acquire();
  uint64_t batches = 0;
  for (const Range& range : requests_) batches += CountOf(range);
  return batches < std::max(catalog_.latency()->slow() ? kSlowJobs : 0, depth());
}

bool Loader::HasRequests() {
  const Workers::Lock lock = scheduler_.Acquire();
  return !requests_.empty();
}

Status Loader::Next(const Cancelled& cancelled, std::any* product) {
  Workers::Lock lock = scheduler_.Acquire();
  DATAOPS_RETURN_IF_ERROR(AwaitFirst(lock, cancelled));
  Job& job = jobs_.front();
  while (losses_reported_ < job.losses.size()) {
    const Loss& loss = job.losses[losses_reported_++];
    if (!loss.damage_begin) return loss.error;
    DATAOPS_RETURN_IF_ERROR(
        options_.policy.Apply(plan_->manifest()->path(loss.file), *loss.damage_begin, loss.error));
  }
  while (losses_reported_ - job.losses.size() < job.built.mismatches.size())
    DATAOPS_RETURN_IF_ERROR(
        SkipMismatch(job.built.mismatches[losses_reported_++ - job.losses.size()]));
  const Status status = std::move(job.status);
  *product = std::move(job.built.product);
  if (status.ok()) Count(Stat::kRecords, job.built.records);
  losses_reported_ = attempts_ = 0;
  ++taken_;
  jobs_.pop_front();
  if ((requests_.front().begin += options_.stride) >= requests_.front().end) requests_.pop_front();
  scheduler_.Wake();
  return status;
}

Status Loader::SkipMismatch(const SkippedRecord& mismatch) {
  if (mismatched_.count(mismatch.slot) > 0) return {};
  if (mismatched_.size() >= options_.max_mismatches) {
    return Error(Code::kInvalidArgument, "more than max_corruptions=", options_.max_mismatches,
                 " records do not fit the features: ", mismatch.message);
  }
  mismatched_.insert(mismatch.slot);
  options_.index.warn("Skipping a record that does not fit the features: " + mismatch.message);
  return {};
}

// A read that failed before the latest reported failure is done again, so that an error which is
// reported is never older than the previous call.
Status Loader::AwaitFirst(Workers::Lock& lock, const Cancelled& cancelled) {
  const auto done = [this] { return !jobs_.empty() && jobs_.front().state == Job::State::kDone; };
  for (;;) {
    DATAOPS_RETURN_IF_ERROR(scheduler_.Await(lock, done, cancelled));
    const Job& job = jobs_.front();
    const auto lost = std::find_if(job.losses.begin(), job.losses.end(),
                                   [](const Loss& loss) { return !loss.damage_begin; });
    const Status* failure = lost != job.losses.end() ? &lost->error : nullptr;
    if (job.status.code() == Code::kResourceExhausted) failure = &job.status;
    if (losses_reported_ > 0 || failure == nullptr) return {};
    if (job.failures_seen == failures_) {
      ++failures_;
      return IsTransient(*failure) && ++attempts_ < kMaxReadAttempts ? *failure : Status();
    }
    DATAOPS_RETURN_IF_ERROR(RedoFirst(lock, cancelled));
  }
}

Status Loader::RedoFirst(Workers::Lock& lock, const Cancelled& cancelled) {
  const auto is_running = [](const Job& job) { return job.is_busy(); };
  is_pausing_ = true;
  const Status paused = scheduler_.Await(
      lock, [&] { return std::none_of(jobs_.begin(), jobs_.end(), is_running); }, cancelled);
  is_pausing_ = false;
  DATAOPS_RETURN_IF_ERROR(paused);
  for (Job& job : jobs_) {
    // Its records may lie in a part that is about to be read again.
    if (job.state == Job::State::kDecoding) job = {job.batch};
  }
  windows_.Retry();
  failures_at_retry_ = failures_;
  jobs_.front() = {jobs_.front().batch};
  return {};
}

size_t Loader::depth() const {
  constexpr uint64_t kRandomReadsAtOnce = 1024;
  // All threads share the decoding of a large batch, so more such jobs would only take memory.
  constexpr uint64_t kDecodedAheadBytes = 512 << 20, kLeastDecodedJobs = 8;
  const uint64_t most = options_.format.decoded
                            ? std::max(kDecodedAheadBytes / (batch_bytes_ + 1), kLeastDecodedJobs)
                            : UINT64_MAX;
  if (plan_->order().shuffle != Shuffle::kGlobal || !catalog_.latency()->slow())
    return std::min<uint64_t>(scheduler_.depth(), most);
  return std::clamp<uint64_t>(kRandomReadsAtOnce / plan_->schedule().options().batch_size, 2,
                              std::min<uint64_t>(std::max(kSlowJobs, scheduler_.depth()), most));
}

bool Loader::PlanTasks() {
  if (is_pausing_ || requests_.empty()) return false;
  scheduler_.Join();  // The windows are sized by its share.
  PlanJobs();
  uint64_t first_unstarted = 0;
  for (const Job& job : jobs_) {
    if (job.state == Job::State::kNew || windows_.IsRequired()) break;
    first_unstarted = job.batch + 1;
  }
  windows_.Update(requests_, first_unstarted);
  return true;
}

Status Loader::RunTask(Workers::Lock& lock, const Cancelled& cancelled, bool* worked) {
  for (Job& job : jobs_) {
    if (job.state == Job::State::kDecoding && job.next_task < job.builder->tasks()) {
      Decode(job, lock);
      *worked = true;
      return {};
    }
    if (job.state != Job::State::kNew && job.state != Job::State::kWaiting) continue;
    bool is_read = false;
    const BatchGroupRef group = job.gatherer ? nullptr : windows_.GroupOf(job.batch, &is_read);
    if (!MayRun(job, group.get(), is_read)) continue;
    Run(job, group, lock, cancelled);
    *worked = true;
    return {};
  }
  return windows_.Work(lock, scheduler_.quota(), cancelled, worked);
}

void Loader::PlanJobs() {
  const size_t depth = this->depth();
  uint64_t passed = 0;
  for (const Range& range : requests_) {
    while (jobs_.size() < depth && jobs_.size() - passed < CountOf(range)) {
      const uint64_t batch = range.begin + (jobs_.size() - passed) * options_.stride;
      jobs_.emplace_back().batch = batch;
    }
    passed += CountOf(range);
    if (jobs_.size() < passed) return;
  }
}

bool Loader::MayRun(const Job& job, const BatchGroup* group, bool is_read) {
  if (job.gatherer) return !IsInFlight(job.gatherer->awaited());
  const bool is_first = &job == &jobs_.front();
  if (group == nullptr) {
    if (windows_.IsWanted()) return false;
  } else if (!is_read) {
    // The first batch does not wait for parts that it has no record of.
    return is_first && (!job.missing || job.missing->state == Window::Part::State::kRead);
  }
  return is_first || scheduler_.quota().Admits(batch_bytes_);
}

void Loader::Run(Job& job, const BatchGroupRef& group, Workers::Lock& lock,
                 const Cancelled& cancelled) {
  if (!job.gatherer) {
    job.failures_seen = group ? failures_at_retry_ : failures_;
    job.bytes = batch_bytes_;
  }
  job.state = Job::State::kRunning;
  job.missing = nullptr;
  // A job that runs ahead was admitted on an estimate. If it turns out far larger, as where a
  // file's long records begin, it must be admitted again.
  const uint64_t max_bytes = &job == &jobs_.front() ? UINT64_MAX : 2 * job.bytes + (1 << 20);
  uint64_t excess = 0;
  const Window::Part* missing = nullptr;
  job.status = scheduler_.Unlocked(lock, [&] {
    if (plan_->has_rows()) {
      auto builder = std::make_unique<RowBuilder>(*plan_, options_.format, group, job.batch);
      DATAOPS_RETURN_IF_ERROR(builder->Collect(cancelled, &job.losses, &missing));
      return Build(job, std::move(builder), max_bytes, &excess);
    }
    Gathered gathered;
    DATAOPS_RETURN_IF_ERROR(group ? group->Collect(*plan_, job.batch, &gathered, &missing)
                                  : Gather(job, max_bytes, cancelled, &gathered, &excess));
    if (const uint64_t size = group ? BytesOf(gathered.batch) : 0; size > max_bytes) {
      excess = size;
      return Pending();
    }
    job.losses = std::move(gathered.losses);
    auto builder = std::make_unique<BatchBuilder>(*plan_, options_.format, group, job.batch,
                                                  std::move(gathered.batch), !job.losses.empty());
    return Build(job, std::move(builder), max_bytes, &excess);
  });
  batch_bytes_ = std::max(batch_bytes_, excess);
  if (job.status.pending() && !group && excess == 0) {
    job.state = Job::State::kWaiting;
    scheduler_.WakeAfter(*job.gatherer->awaited());
  } else if (job.status.pending() || job.status.code() == Code::kCancelled) {
    job = {job.batch};
    if (missing != nullptr) job.missing = {group, missing};
  } else if (job.builder) {
    job.state = Job::State::kDecoding;
    job.bytes = job.builder->bytes();
    batch_bytes_ = std::max(batch_bytes_, job.bytes);
  } else {
    MarkDone(job);
  }
}

// If the batch is larger than `max_bytes`, it reads nothing, sets `excess` to that size and returns
// Pending().
Status Loader::Gather(Job& job, uint64_t max_bytes, const Cancelled& cancelled, Gathered* gathered,
                      uint64_t* excess) {
  const Manifest& manifest = *plan_->manifest();
  if (!job.gatherer) {
    std::vector<uint64_t> slots = plan_->SlotsOf(job.batch);
    job.gatherer = std::make_unique<Gatherer>(catalog_, slots);
    // The batches of a global shuffle are all alike, and have all files open soon.
    if (plan_->order().shuffle == Shuffle::kNone && !slots.empty()) {
      // The next file may be another rank's, which a manifest file promises not to open.
      if (!options_.index.hints) OpenAfter(manifest.FileOf(slots.back() + 1), catalog_);
      job.unmeasured = std::move(slots);
    }
  }
  if (!job.unmeasured.empty() && max_bytes != UINT64_MAX) {
    RecordSizes sizes(catalog_);
    sizes.Begin(cancelled);
    const uint64_t size = sizes.BytesOf(job.unmeasured);
    if (sizes.is_final()) job.unmeasured.clear();
    if (sizes.is_final() && size > max_bytes) {
      *excess = size;
      return Pending();
    }
  }
  DATAOPS_RETURN_IF_ERROR(job.gatherer->Step(cancelled));
  *gathered = std::exchange(job.gatherer, nullptr)->TakeResult();
  return {};
}

// Leaves the builder in the job if its decoding is worth sharing. `max_bytes` is as for Gather.
Status Loader::Build(Job& job, std::unique_ptr<Builder> builder, uint64_t max_bytes,
                     uint64_t* excess) {
  DATAOPS_RETURN_IF_ERROR(builder->Start(recycler_));
  if (builder->tasks() <= 1) {
    if (builder->tasks() == 1) DATAOPS_RETURN_IF_ERROR(builder->Run(0));
    return builder->Finish(&job.built);
  }
  if (builder->bytes() > max_bytes) {
    *excess = builder->bytes();
    return Pending();
  }
  job.builder = std::move(builder);
  return {};
}

// Runs the job's next task. The thread that ends the last one finishes the batch.
void Loader::Decode(Job& job, Workers::Lock& lock) {
  const size_t task = job.next_task++;
  ++job.running_tasks;
  const Status status = scheduler_.Unlocked(lock, [&] { return job.builder->Run(task); });
  if (!status.ok()) job.status = status;
  if (--job.running_tasks > 0 || job.next_task < job.builder->tasks()) return;
  job.state = Job::State::kRunning;
  job.status = scheduler_.Unlocked(lock, [&] {
    const std::unique_ptr<Builder> builder = std::move(job.builder);
    return job.status.ok() ? builder->Finish(&job.built) : job.status;
  });
  MarkDone(job);
}

void Loader::MarkDone(Job& job) {
  job.state = Job::State::kDone;
  job.gatherer = nullptr;  // In case it ran out of memory.
  job.bytes = job.built.bytes;
  batch_bytes_ = std::max(job.bytes, batch_bytes_ - batch_bytes_ / 8);
}

uint64_t Loader::CountHeld() {
  uint64_t bytes = windows_.held();
  for (const Job& job : jobs_) bytes += job.bytes;
  // Spare blocks get what is left of the share, and never keep a job from being admitted.
  recycler_.SetLimit(MemoryQuota::share() - std::min(MemoryQuota::share(), bytes));
  return bytes;
}

bool Loader::DropLast() {
  if (windows_.DropLast()) return true;
  for (size_t i = jobs_.size(); i-- > 1;) {
    if (jobs_[i].state == Job::State::kNew || jobs_[i].is_busy()) continue;
    jobs_[i] = {jobs_[i].batch};
    return true;
  }
  return false;
}

void Loader::Save(FieldWriter* fields) {
  const Workers::Lock lock = scheduler_.Acquire();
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
  if (!fields->Expect(count <= kMaxRequests)) return {};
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
