#include "cc/core/load/window_queue.h"

#include <algorithm>
#include <numeric>

namespace dataops {

namespace {

using State = Window::Part::State;

// A little less than the largest reads, which leaves room for the batch that crosses the line.
constexpr uint64_t kSlowWindowBytes = 7 << 20;
constexpr size_t kMostWindows = 128;
constexpr size_t kFewestStartedParts = 8, kMostStartedParts = 256;

OperationRef AwaitedBy(const Window::Part& part) {
  return part.cursor ? part.cursor->awaited() : part.gatherer ? part.gatherer->awaited() : nullptr;
}

bool HasFailed(const Window::Part& part) {
  const std::vector<Loss>& losses = part.gathered.losses;
  return !part.failure.ok() || std::any_of(losses.begin(), losses.end(),
                                           [](const Loss& loss) { return !loss.damage_begin; });
}

}  // namespace

WindowQueue::WindowQueue(const LoadPlan& plan, Catalog& catalog, Workers& workers)
    : plan_(plan),
      catalog_(catalog),
      workers_(workers),
      planner_(*plan.manifest(), plan.schedule(), plan.order()) {}

bool WindowQueue::IsWanted() const {
  return plan_.uses_windows() ||
         (plan_.order().shuffle == Shuffle::kNone && catalog_.pace()->slow());
}

void WindowQueue::Plan(const std::deque<BatchRange>& requests, uint64_t first_unstarted) {
  if (requests.empty()) return;
  const uint64_t first = requests.front().begin;
  while (!entries_.empty() && entries_.front()->window->plan().end_batch <= first) DropFirst();
  if (!IsWanted()) return;
  if (first_unstarted <= first && !Covering(first)) {  // Requests may go back.
    while (!entries_.empty()) DropFirst();
  }
  for (auto range = requests.begin(); range != requests.end() && WantsAnother();) {
    const uint64_t next =
        std::max({range->begin, first_unstarted,
                  entries_.empty() ? 0 : entries_.back()->window->plan().end_batch});
    if (next >= range->end) {
      ++range;
    } else if (plan_.uses_windows()) {
      Add(planner_.PlanAround(next));
    } else {
      Add(planner_.PlanFrom(next, range->end,
                            std::min(kSlowWindowBytes, catalog_.pace()->bytes_ahead() / 4 + 1)));
    }
  }
}

bool WindowQueue::WantsAnother() const {
  if (entries_.size() < 2) return true;
  if (!catalog_.pace()->slow() || entries_.size() >= kMostWindows) return false;
  uint64_t bytes = 0;
  for (size_t i = 1; i < entries_.size(); ++i) bytes += entries_[i]->bytes;
  return bytes < catalog_.pace()->bytes_ahead();
}

void WindowQueue::Add(WindowPlan plan) {
  const auto entry =
      std::make_shared<Entry>(Entry{std::make_shared<Window>(std::move(plan)), serials_++});
  const std::vector<Segment>& segments = entry->window->plan().segments;
  for (size_t i = 0; i < segments.size(); ++i) {
    const uint64_t views = segments[i].count * sizeof(std::string_view);
    entry->bytes += entry->window->parts()[i].bytes =
        planner_.BytesOf(segments[i].file, segments[i].count) + views;
  }
  entries_.push_back(entry);
}

void WindowQueue::DropFirst() {
  const EntryRef dropped = entries_.front();
  entries_.pop_front();
  const auto is_stale = [&](const SpareCursor& spare) { return spare.serial < dropped->serial; };
  cursors_.erase(std::remove_if(cursors_.begin(), cursors_.end(), is_stale), cursors_.end());
  for (const size_t part : dropped->failed)
    KeepCursor(std::move(dropped->window->parts()[part].cursor), dropped->serial);
}

bool WindowQueue::DropLast() {
  if (entries_.size() < 2) return false;
  entries_.pop_back();
  return true;
}

WindowQueue::WindowRef WindowQueue::Covering(uint64_t batch) const {
  for (const EntryRef& entry : entries_) {
    if (entry->window->plan().Covers(batch)) return entry->window;
  }
  return nullptr;
}

bool WindowQueue::IsRead(const Window& window) const {
  return std::any_of(entries_.begin(), entries_.end(), [&](const EntryRef& entry) {
    return entry->window.get() == &window && entry->is_complete();
  });
}

uint64_t WindowQueue::held() const {
  uint64_t bytes = 0;
  for (size_t i = plan_.order().shuffle == Shuffle::kWindow; i < entries_.size(); ++i)
    bytes += entries_[i]->started_bytes;
  for (const SpareCursor& spare : cursors_) bytes += spare.cursor->held();
  return bytes;
}

bool WindowQueue::Work(Workers::Lock& lock, Allowance& allowance, const Cancelled& cancelled) {
  uint64_t bytes_under_way = 0, parts_under_way = 0;
  std::optional<std::pair<EntryRef, size_t>> ready;
  for (const EntryRef& entry : entries_) {
    for (const size_t number : entry->started) {
      const Window::Part& part = entry->window->parts()[number];
      if (part.state != State::kWaiting) continue;
      if (!ready && !IsUnderWay(AwaitedBy(part))) ready = {entry, number};
      bytes_under_way += part.bytes;
      ++parts_under_way;
    }
  }
  // A compressed file is fetched only a little ahead of its inflating, so its size says little.
  const bool has_room =
      parts_under_way < kMostStartedParts &&
      (bytes_under_way < catalog_.pace()->bytes_ahead() || parts_under_way < kFewestStartedParts);
  // While storage is slow, it gets new work before the cores do.
  if (has_room && (!ready || catalog_.pace()->slow())) {
    bool follows_complete_ones = true;
    for (const EntryRef& entry : entries_) {
      if (MayStart(*entry, follows_complete_ones, allowance)) {
        ready = {entry, entry->started.emplace_back(entry->next_part)};
        Window::Part& part = entry->window->parts()[entry->next_part];
        part.cursor = TakeCursor(entry->window->plan().segments[entry->next_part++], entry->serial);
        entry->started_bytes += part.bytes;
        break;
      }
      follows_complete_ones &= entry->is_complete() && entry->failed.empty();
      if (entry->next_part < entry->window->parts().size() && !plan_.manifest()->compressed_files())
        break;
    }
  }
  if (!ready) return false;
  Step(ready->first, ready->second, lock, cancelled);
  return true;
}

bool WindowQueue::MayStart(const Entry& entry, bool follows_complete_ones,
                           Allowance& allowance) const {
  if (entry.next_part == entry.window->parts().size()) return false;
  const Segment& segment = entry.window->plan().segments[entry.next_part];
  // It goes on where an earlier window stops inflating.
  const bool continues = segment.first > 0 &&
                         plan_.manifest()->summary(segment.file).compression != Compression::kNone;
  if (continues && !follows_complete_ones) return false;
  return &entry == entries_.front().get() ||
         allowance.Admits(entry.window->parts()[entry.next_part].bytes);
}

void WindowQueue::Step(EntryRef entry, size_t number, Workers::Lock& lock,
                       const Cancelled& cancelled) {
  Window::Part& part = entry->window->parts()[number];
  const Segment& segment = entry->window->plan().segments[number];
  const Manifest& manifest = *plan_.manifest();
  part.state = State::kBusy;
  const Status status = workers_.Unlocked(lock, [&]() -> Status {
    if (manifest.summary(segment.file).compression != Compression::kNone) {
      if (!part.cursor) part.cursor = std::make_unique<InflateCursor>(catalog_, segment.file);
      return part.cursor->Read(segment.first, segment.count, cancelled, &part.gathered);
    }
    if (!part.gatherer) {
      std::vector<uint64_t> slots(segment.count);
      std::iota(slots.begin(), slots.end(), manifest.first_slot(segment.file) + segment.first);
      part.gatherer = std::make_unique<Gatherer>(catalog_, slots);
    }
    const Status stepped = part.gatherer->Step(cancelled);
    if (stepped.ok()) part.gathered = part.gatherer->TakeResult();
    if (!stepped.pending()) part.gatherer = nullptr;
    return stepped;
  });
  if (status.pending() || status.code() == Code::kCancelled) {
    part.state = State::kWaiting;
    if (status.pending()) workers_.WakeAfter(*AwaitedBy(part));
    return;
  }
  part.failure = status;
  if (!status.ok()) {
    part.gatherer = nullptr;
    part.cursor = nullptr;
  }
  entry->started.erase(std::find(entry->started.begin(), entry->started.end(), number));
  ++entry->parts_read;
  part.state = State::kRead;
  if (HasFailed(part))
    return entry->failed.push_back(number);  // With its cursor, to go on from there.
  KeepCursor(std::move(part.cursor), entry->serial);
}

void WindowQueue::Retry() {
  for (const EntryRef& entry : entries_) {
    for (; !entry->failed.empty(); entry->failed.pop_back()) {
      entry->started.push_back(entry->failed.back());
      entry->window->parts()[entry->failed.back()].state = State::kWaiting;
      --entry->parts_read;
    }
  }
}

// The one that has the least to inflate before it reaches `segment`, or null.
WindowQueue::CursorRef WindowQueue::TakeCursor(const Segment& segment, uint64_t serial) {
  auto best = cursors_.end();
  for (auto spare = cursors_.begin(); spare != cursors_.end(); ++spare) {
    const InflateCursor& cursor = *spare->cursor;
    // What this window has left is for the next.
    if (spare->serial < serial && cursor.file() == segment.file && cursor.slot() <= segment.first &&
        (best == cursors_.end() || cursor.slot() > best->cursor->slot())) {
      best = spare;
    }
  }
  if (best == cursors_.end()) return nullptr;
  CursorRef taken = std::move(best->cursor);
  cursors_.erase(best);
  return taken;
}

void WindowQueue::KeepCursor(CursorRef cursor, uint64_t serial) {
  if (cursor && cursor->slot() < plan_.manifest()->summary(cursor->file()).slots) {
    cursors_.push_back({std::move(cursor), serial});
  }
}

}  // namespace dataops
