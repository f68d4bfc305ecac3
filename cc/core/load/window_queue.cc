#include "cc/core/load/window_queue.h"

#include <algorithm>
#include <utility>

namespace dataops {

namespace {

using State = Window::Part::State;

// A little less than the largest reads, which leaves room for the batch that exceeds it.
constexpr uint64_t kSlowGroupBytes = 7 << 20;
// The first are small, so that the first batch comes soon.
constexpr uint64_t kFirstInflatedBytes = 256 << 10, kInflatedGroupBytes = 16 << 20;
constexpr size_t kMaxGroups = 128;
constexpr size_t kMinStartedParts = 8, kMaxStartedParts = 256;

bool HasFailed(const Window::Part& part) {
  const std::vector<Loss>& losses = part.gathered.losses;
  return !part.failure.ok() || std::any_of(losses.begin(), losses.end(),
                                           [](const Loss& loss) { return !loss.damage_begin; });
}

}  // namespace

WindowQueue::WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers, size_t cores,
                         uint64_t stride, Warn warn)
    : plan_(plan),
      catalog_(catalog),
      workers_(workers),
      cores_(cores),
      stride_(stride),
      warn_(std::move(warn)),
      planner_(plan, catalog) {}

bool WindowQueue::IsRequired() const {
  return plan_.shuffles_windows() || plan_.has_rows() || plan_.manifest()->compressed_files() > 0;
}

bool WindowQueue::IsWanted() const {
  return IsRequired() || (plan_.order().shuffle == Shuffle::kNone && catalog_.latency()->slow());
}

void WindowQueue::Update(const std::deque<Range>& requests, uint64_t first_unstarted) {
  const uint64_t first = requests.front().begin;
  const bool first_collects = IsWanted() && first_unstarted <= first;
  const auto is_stale = [&] {
    const Range batches = groups_.front()->batches;
    return first_collects ? !batches.Contains(first)
                          : batches.end <= first;  // A later request may be for earlier batches.
  };
  unplanned_ = {};
  while (!groups_.empty() && is_stale()) {
    if (groups_.size() == 1 && first_collects) {  // Its successor may take over its windows.
      unplanned_ = requests.front();
      return;
    }
    DropFirst();
  }
  if (!IsWanted() || !WantsAnother()) return;
  const uint64_t planned =
      std::max(first_unstarted, groups_.empty() ? 0 : groups_.back()->batches.end);
  for (const Range& range : requests) {
    const uint64_t next =
        range.begin + DivideUp(planned - std::min(planned, range.begin), stride_) * stride_;
    if (next >= range.end) continue;
    unplanned_ = {next, range.end};
    return;
  }
}

bool WindowQueue::WantsAnother() const {
  if (groups_.size() >= kMaxGroups) return false;
  uint64_t ahead = 0;
  size_t needed = 0;
  for (const EntryRef& entry : entries_) {
    needed += IsNeeded(*entry);
    ahead += IsNeeded(*entry) ? 0 : entry->bytes;
  }
  if (ahead == 0) {  // The same windows may serve for ever.
    return groups_.size() < 2 ||
           groups_.back()->batches.end - groups_[1]->batches.begin < kMaxGroups;
  }
  if (entries_.size() < 2 * std::min(needed, plan_.mixture().sources().size())) return true;
  uint64_t wanted = catalog_.latency()->slow() ? catalog_.latency()->bytes_ahead() : 0;
  if (!plan_.shuffles_windows() && IsRequired())
    wanted = std::max(wanted, cores_ * kInflatedGroupBytes + 1);
  return ahead < wanted;
}

Status WindowQueue::PlanGroup(Workers::Lock& lock, const Cancelled& cancelled) {
  const uint64_t serial = first_serial_ + groups_.size(), max_bytes = MemoryQuota::share() / 2 + 1;
  const uint64_t bytes =
      IsRequired()
          ? std::min(kFirstInflatedBytes << std::min<uint64_t>(serial, 16), kInflatedGroupBytes)
          : std::min(kSlowGroupBytes, catalog_.latency()->bytes_ahead() / 4 + 1);
  const auto last_group = [this] { return groups_.empty() ? nullptr : groups_.back(); };
  const GroupRequest request{unplanned_, stride_, last_group(), std::min(bytes, max_bytes),
                             max_bytes};
  const auto group = std::make_shared<BatchGroup>();
  is_planning_ = true;
  const Status status =
      workers_.Unlocked(lock, [&] { return planner_.Plan(request, cancelled, group.get()); });
  is_planning_ = false;
  if (status.pending()) workers_.WakeAfter(*(planner_awaits_ = planner_.awaited()));
  if (status.pending() || status.code() == Code::kCancelled) return {};
  // Had its predecessor been dropped meanwhile, the windows that they share would have no entries.
  if (status.ok() && request.previous == last_group()) AddGroup(group);
  return status;
}

void WindowQueue::AddGroup(BatchGroupRef group) {
  const uint64_t serial = first_serial_ + groups_.size();
  for (const std::vector<WindowView>& views : group->views) {
    for (size_t i = 0; i < views.size(); ++i) {
      if (i == 0 || views[i].window != views[i - 1].window) AddWindow(views[i].window, serial);
    }
  }
  groups_.push_back(std::move(group));
}

void WindowQueue::AddWindow(const WindowRef& window, uint64_t group) {
  for (const EntryRef& known : entries_) {
    if (known->window != window) continue;
    known->groups.end = group + 1;
    return;
  }
  const auto entry = std::make_shared<Entry>(Entry{window, {group, group + 1}});
  for (Window::Part& part : window->parts()) {
    Unstarted& next = entry->unstarted.emplace_back(Unstarted{{entry, &part, part.offsets}, {}});
    entry->bytes += part.bytes;
    if (part.is_compressed) next.predecessor = std::exchange(last_in_file_[part.file], next.task);
  }
  entries_.push_back(entry);
}

void WindowQueue::DropFirst() {
  groups_.pop_front();
  ++first_serial_;
  DropUnusedWindows();
}

bool WindowQueue::DropLast() {
  if (groups_.size() < 2) return false;
  groups_.pop_back();
  DropUnusedWindows();
  return true;
}

void WindowQueue::DropUnusedWindows() {
  const auto is_unused = [this](const EntryRef& entry) {
    Range& groups = entry->groups;
    groups = {std::max(groups.begin, first_serial_),
              std::min(groups.end, first_serial_ + groups_.size())};
    return groups.begin >= groups.end;
  };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_unused), entries_.end());
}

BatchGroupRef WindowQueue::GroupOf(uint64_t batch, bool* is_read) const {
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (!groups_[i]->batches.Contains(batch)) continue;
    *is_read = std::all_of(entries_.begin(), entries_.end(), [&](const EntryRef& entry) {
      return !entry->groups.Contains(first_serial_ + i) ||
             (entry->unstarted.empty() && entry->started.empty());
    });
    return groups_[i];
  }
  return nullptr;
}

uint64_t WindowQueue::held() const {
  uint64_t bytes = catalog_.held(), needed = 0;
  for (const EntryRef& entry : entries_) {
    bytes += entry->started_bytes;
    if (plan_.shuffles_windows() && IsNeeded(*entry)) needed += entry->started_bytes;
  }
  // A batch may need two windows, and MergedPlanner's may be larger than the user has chosen.
  return bytes - std::min<__uint128_t>(needed, __uint128_t{3} * plan_.order().window_bytes);
}

Status WindowQueue::Work(Workers::Lock& lock, MemoryQuota& quota, const Cancelled& cancelled,
                         bool* worked) {
  uint64_t bytes_in_flight = 0, parts_in_flight = 0;
  std::optional<Task> ready;
  for (const EntryRef& entry : entries_) {
    for (const Task& task : entry->started) {
      const Window::Part& part = *task.part;
      if (part.state != State::kWaiting) continue;
      if (!ready && !(part.gatherer && IsInFlight(part.gatherer->awaited()))) ready = task;
      bytes_in_flight += part.is_compressed ? part.bytes : std::max(part.bytes, part.read_bytes);
      ++parts_in_flight;
    }
  }
  // A compressed file is fetched only a little ahead of its inflating, so its size says little.
  const bool has_room =
      parts_in_flight < kMaxStartedParts &&
      (bytes_in_flight < catalog_.latency()->bytes_ahead() || parts_in_flight < kMinStartedParts);
  // While storage is slow, it gets new work before the cores do.
  if (!ready || catalog_.latency()->slow()) {
    if (std::optional<Task> started = has_room ? StartPart(quota) : std::nullopt) {
      ready = std::move(started);
    } else if (unplanned_.size() > 0 && !is_planning_ && !IsInFlight(planner_awaits_)) {
      DATAOPS_RETURN_IF_ERROR(PlanGroup(lock, cancelled));
      *worked = true;
      return {};
    }
  }
  if (ready) Step(*ready, lock, cancelled);
  *worked = ready.has_value();
  return {};
}

std::optional<WindowQueue::Task> WindowQueue::StartPart(MemoryQuota& quota) {
  size_t needed_parts = 0;  // In flight.
  for (const EntryRef& entry : entries_) {
    needed_parts += IsNeeded(*entry) ? entry->started.size() : 0;
    const auto next =
        std::find_if_not(entry->unstarted.begin(), entry->unstarted.end(),
                         [this](const Unstarted& each) { return AwaitsPredecessor(each); });
    if (next == entry->unstarted.end()) continue;
    // The first batch of a shuffle waits for a whole window, which the next would slow down. That
    // starts a little early, to keep storage busy, unless the first serves this batch alone.
    const bool holds_back =
        first_serial_ == 0 && plan_.shuffles_windows() &&
        needed_parts >= (groups_[0]->batches.size() == 1 ? 1 : kMinStartedParts);
    if (!IsNeeded(*entry) && (holds_back || !quota.Admits(next->task.part->bytes))) break;
    const Task task = entry->started.emplace_back(next->task);
    entry->unstarted.erase(next);
    entry->started_bytes += task.part->bytes;
    return task;
  }
  return std::nullopt;
}

// To go on where its predecessor stops may save inflating a long way from the last restart point.
bool WindowQueue::AwaitsPredecessor(const Unstarted& next) const {
  const auto& [task, predecessor] = next;
  if (predecessor.entry.expired() || predecessor.part->state == State::kRead ||
      predecessor.offsets.end > task.offsets.begin)
    return false;
  const uint64_t restart = catalog_.RestartOffsetBefore(task.part->file, task.offsets.begin);
  return predecessor.offsets.end > restart + task.part->bytes / 2;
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
  constexpr uint64_t kFar = 128 << 20;
  if (!warn_ || plan_.order().shuffle != Shuffle::kStriped || !task.part->is_compressed) return;
  const uint64_t restart = catalog_.RestartOffsetBefore(task.part->file, task.offsets.begin);
  if (task.offsets.begin - restart < std::max(kFar, plan_.order().window_bytes)) return;
  std::exchange(warn_,
                nullptr)(Concat(plan_.manifest()->path(task.part->file),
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
