#include "cc/core/load/window_queue.h"

#include <algorithm>
#include <utility>

namespace dataops {

namespace {

using State = Window::Part::State;

// A little less than the largest reads, which leaves room for the batch that crosses the line.
constexpr uint64_t kSlowStageBytes = 7 << 20;
// The first are small, so that the first batch comes soon.
constexpr uint64_t kFirstInflatedBytes = 256 << 10, kInflatedStageBytes = 16 << 20;
constexpr size_t kMostStages = 128;
constexpr size_t kFewestStartedParts = 8, kMostStartedParts = 256;

bool HasFailed(const Window::Part& part) {
  const std::vector<Loss>& losses = part.gathered.losses;
  return !part.failure.ok() || std::any_of(losses.begin(), losses.end(),
                                           [](const Loss& loss) { return !loss.damage_begin; });
}

}  // namespace

WindowQueue::WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers, size_t cores,
                         Warn warn)
    : plan_(plan),
      catalog_(catalog),
      workers_(workers),
      cores_(cores),
      warn_(std::move(warn)),
      planner_(plan) {}

bool WindowQueue::IsRequired() const {
  return plan_.shuffles_windows() || plan_.manifest()->compressed_files() > 0;
}

bool WindowQueue::IsWanted() const {
  return IsRequired() || (plan_.order().shuffle == Shuffle::kNone && catalog_.latency()->slow());
}

void WindowQueue::Plan(const std::deque<Range>& requests, uint64_t first_unstarted) {
  const uint64_t first = requests.front().begin;
  const bool first_draws = IsWanted() && first_unstarted <= first;
  const auto is_stale = [&] {
    const Range batches = stages_.front()->batches;
    return first_draws ? !batches.Holds(first) : batches.end <= first;  // Requests may go back.
  };
  while (!stages_.empty() && is_stale()) {
    if (stages_.size() == 1 && first_draws)
      AddStage(requests.front());  // It may take windows over.
    DropFirst();
  }
  if (!IsWanted()) return;
  for (auto range = requests.begin(); range != requests.end() && WantsAnother();) {
    const uint64_t next = std::max(
        {range->begin, first_unstarted, stages_.empty() ? 0 : stages_.back()->batches.end});
    if (next >= range->end) {
      ++range;
    } else {
      AddStage({next, range->end});
    }
  }
}

bool WindowQueue::WantsAnother() const {
  if (stages_.size() >= kMostStages) return false;
  uint64_t ahead = 0;
  for (const EntryRef& entry : entries_) ahead += IsNeeded(*entry) ? 0 : entry->bytes;
  if (ahead == 0) {  // The same windows may serve for ever.
    return stages_.size() < 2 ||
           stages_.back()->batches.end - stages_[1]->batches.begin < kMostStages;
  }
  if (entries_.size() < 2 * plan_.mixture().sources().size()) return true;
  uint64_t wanted = catalog_.latency()->slow() ? catalog_.latency()->bytes_ahead() : 0;
  if (!plan_.shuffles_windows() && IsRequired())
    wanted = std::max(wanted, cores_ * kInflatedStageBytes + 1);
  return ahead < wanted;
}

void WindowQueue::AddStage(Range requested) {
  const uint64_t serial = first_serial_ + stages_.size();
  const uint64_t bytes =
      IsRequired()
          ? std::min(kFirstInflatedBytes << std::min<uint64_t>(serial, 16), kInflatedStageBytes)
          : std::min(kSlowStageBytes, catalog_.latency()->bytes_ahead() / 4 + 1);
  auto stage = std::make_shared<const Stage>(
      planner_.Plan(requested, stages_.empty() ? nullptr : stages_.back().get(),
                    std::min(bytes, MemoryQuota::share() / 2 + 1)));
  for (const std::vector<Supply>& supplies : stage->supplies) {
    for (size_t i = 0; i < supplies.size(); ++i) {
      if (i == 0 || supplies[i].window != supplies[i - 1].window)
        AddWindow(supplies[i].window, serial);
    }
  }
  stages_.push_back(std::move(stage));
}

void WindowQueue::AddWindow(const WindowRef& window, uint64_t stage) {
  for (const EntryRef& known : entries_) {
    if (known->window != window) continue;
    known->stages.end = stage + 1;
    return;
  }
  const Manifest& manifest = *plan_.manifest();
  const auto entry = std::make_shared<Entry>(Entry{window, {stage, stage + 1}});
  for (Window::Part& part : window->parts()) {
    Unstarted& next = entry->unstarted.emplace_back(Unstarted{{entry, &part}, {}});
    entry->bytes += part.bytes;
    if (!part.is_compressed) continue;
    const uint64_t first = window->source().SlotOf(part.numbers.begin);
    next.task.file = manifest.FileOf(first);
    const uint64_t before = manifest.first_slot(next.task.file);
    next.task.slots = {first - before, window->source().SlotOf(part.numbers.end - 1) + 1 - before};
    next.leader = std::exchange(last_in_file_[next.task.file], next.task);
  }
  entries_.push_back(entry);
}

void WindowQueue::DropFirst() {
  stages_.pop_front();
  ++first_serial_;
  DropUnusedWindows();
}

bool WindowQueue::DropLast() {
  if (stages_.size() < 2) return false;
  stages_.pop_back();
  DropUnusedWindows();
  return true;
}

void WindowQueue::DropUnusedWindows() {
  const auto is_unused = [this](const EntryRef& entry) {
    Range& stages = entry->stages;
    stages = {std::max(stages.begin, first_serial_),
              std::min(stages.end, first_serial_ + stages_.size())};
    return stages.begin >= stages.end;
  };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_unused), entries_.end());
}

StageRef WindowQueue::Covering(uint64_t batch, bool* is_read) const {
  for (size_t i = 0; i < stages_.size(); ++i) {
    if (!stages_[i]->batches.Holds(batch)) continue;
    *is_read = std::all_of(entries_.begin(), entries_.end(), [&](const EntryRef& entry) {
      return !entry->stages.Holds(first_serial_ + i) ||
             (entry->unstarted.empty() && entry->started.empty());
    });
    return stages_[i];
  }
  return nullptr;
}

uint64_t WindowQueue::held() const {
  uint64_t bytes = catalog_.held();
  for (const EntryRef& entry : entries_)
    bytes += plan_.shuffles_windows() && IsNeeded(*entry) ? 0 : entry->started_bytes;
  return bytes;
}

bool WindowQueue::Work(Workers::Lock& lock, MemoryQuota& quota, const Cancelled& cancelled) {
  uint64_t bytes_under_way = 0, parts_under_way = 0;
  std::optional<Task> ready;
  for (const EntryRef& entry : entries_) {
    for (const Task& task : entry->started) {
      const Window::Part& part = *task.part;
      if (part.state != State::kWaiting) continue;
      if (!ready && !(part.gatherer && IsInFlight(part.gatherer->awaited()))) ready = task;
      bytes_under_way += part.bytes;
      ++parts_under_way;
    }
  }
  // A compressed file is fetched only a little ahead of its inflating, so its size says little.
  const bool has_room =
      parts_under_way < kMostStartedParts && (bytes_under_way < catalog_.latency()->bytes_ahead() ||
                                              parts_under_way < kFewestStartedParts);
  // While storage is slow, it gets new work before the cores do.
  if (has_room && (!ready || catalog_.latency()->slow())) {
    if (std::optional<Task> started = StartPart(quota)) ready = std::move(started);
  }
  if (ready) Step(*ready, lock, cancelled);
  return ready.has_value();
}

std::optional<WindowQueue::Task> WindowQueue::StartPart(MemoryQuota& quota) {
  for (const EntryRef& entry : entries_) {
    const auto next =
        std::find_if_not(entry->unstarted.begin(), entry->unstarted.end(),
                         [this](const Unstarted& each) { return AwaitsLeader(each); });
    if (next == entry->unstarted.end()) continue;
    if (!IsNeeded(*entry) && !quota.Admits(next->task.part->bytes)) break;
    const Task task = entry->started.emplace_back(next->task);
    entry->unstarted.erase(next);
    entry->started_bytes += task.part->bytes;
    return task;
  }
  return std::nullopt;
}

// To go on where the leader stops may spare it a long way from the last restart point.
bool WindowQueue::AwaitsLeader(const Unstarted& next) const {
  const auto& [task, leader] = next;
  if (leader.entry.expired() || leader.part->state == State::kRead ||
      leader.slots.end > task.slots.begin)
    return false;
  const uint64_t restart = catalog_.RestartSlotBefore(task.file, task.slots.begin);
  return leader.slots.end > restart &&
         BytesOf(task.file, leader.slots.end - restart) > task.part->bytes / 2;
}

uint64_t WindowQueue::BytesOf(size_t file, uint64_t slots) const {
  const FileSummary& summary = plan_.manifest()->summary(file);
  return Scale(summary.stream_bytes, slots, summary.slots);
}

void WindowQueue::Step(const Task& task, Workers::Lock& lock, const Cancelled& cancelled) {
  const EntryRef entry = task.entry.lock();
  Window::Part& part = *task.part;
  part.state = State::kBusy;
  const Status status =
      workers_.Unlocked(lock, [&] { return entry->window->Read(part, catalog_, cancelled); });
  if (status.pending() || status.code() == Code::kCancelled) {
    part.state = State::kWaiting;
    if (status.pending()) workers_.WakeAfter(*part.gatherer->awaited());
    return;
  }
  part.failure = status;
  part.gatherer = nullptr;
  entry->started.erase(std::find_if(entry->started.begin(), entry->started.end(),
                                    [&](const Task& each) { return each.part == &part; }));
  part.state = State::kRead;
  if (HasFailed(part)) return entry->failed.push_back(task);
  WarnIfUnseekable(task);
}

void WindowQueue::WarnIfUnseekable(const Task& task) {
  constexpr uint64_t kLongWay = 128 << 20;
  if (!warn_ || plan_.order().shuffle != Shuffle::kPieces || !task.part->is_compressed) return;
  const uint64_t restart = catalog_.RestartSlotBefore(task.file, task.slots.begin);
  const uint64_t way = BytesOf(task.file, task.slots.begin - restart);
  if (way < std::max(kLongWay, plan_.order().window_bytes)) return;
  std::exchange(warn_,
                nullptr)(Concat(plan_.manifest()->path(task.file),
                                " has too few restart points, so shuffle=True inflates it again "
                                "for every window. `dataops index` adds them to GZIP and ZLIB "
                                "files, and `dataops convert` rewrites the others."));
}

void WindowQueue::Retry() {
  for (const EntryRef& entry : entries_) {
    for (; !entry->failed.empty(); entry->failed.pop_back())
      entry->started.emplace_back(entry->failed.back()).part->state = State::kWaiting;
  }
}

}  // namespace dataops
