#include "cc/core/index/catalog.h"

#include <chrono>
#include <utility>

#include "cc/core/index/indexing.h"

namespace dataops {

Status LockUnlessCancelled(std::unique_lock<std::timed_mutex>& lock, const Cancelled& cancelled) {
  while (!lock.try_lock_until(std::chrono::system_clock::now() + kCancellationPoll)) {
    if (cancelled()) return CancelledError();
  }
  return {};
}

Catalog::Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest,
                 IndexOptions options)
    : manifest_(std::move(manifest)),
      store_(std::make_shared<IndexStore>(std::move(files), std::move(options))),
      entries_(manifest_->files()) {}

Catalog::OpeningRef Catalog::Open(size_t file) {
  Entry& entry = entries_[file];
  const std::lock_guard lock(mutex_);
  if (const OpeningRef known = entry.opening; known && (!known->done() || known->status().ok())) {
    CollectOpened(file);
    return known;
  }
  const auto opening = std::make_shared<Opening>();
  const bool needs_index = !entry.index;
  RunAsync(opening,
           [&opened = *opening, store = store_, manifest = manifest_, latency = latency_, file,
            needs_index]() -> Status {
             const FileSummary& summary = manifest->summary(file);
             DATAOPS_RETURN_IF_ERROR(
                 store->files()->OpenTimed(manifest->path(file), *latency, &opened.file));
             if (needs_index)
               DATAOPS_RETURN_IF_ERROR(store->Load(*opened.file, summary, &opened.index));
             // An index found by the file's metadata hash makes the slow check needless.
             const bool is_known = opened.index && latency->slow() && store->options().may_build;
             return !is_known ? store->Check(*opened.file, *latency, summary.fingerprint)
                              : Status();
           });
  entry.is_counted = false;
  return entry.opening = opening;
}

// Keeps the index of a finished opening, and closes the oldest costly file. Needs the lock.
void Catalog::CollectOpened(size_t file) {
  constexpr size_t kMostCostly = 4;
  Entry& entry = entries_[file];
  if (!entry.opening || !entry.opening->done() || !entry.opening->status().ok()) return;
  if (!entry.index) entry.index = entry.opening->index;
  if (!entry.opening->file->info().is_costly_to_keep || std::exchange(entry.is_counted, true))
    return;
  costly_.push_back(file);
  if (costly_.size() <= kMostCostly) return;
  entries_[costly_.front()].opening = nullptr;
  costly_.pop_front();
}

void Catalog::Close(size_t file) {
  const std::lock_guard lock(mutex_);
  entries_[file].opening = nullptr;
  entries_[file].index = nullptr;
}

Status Catalog::CheckAll(const Cancelled& cancelled) {
  const auto check = [store = store_, manifest = manifest_, latency = latency_](size_t file) {
    FileRef opened;
    DATAOPS_RETURN_IF_ERROR(store->files()->OpenTimed(manifest->path(file), *latency, &opened));
    return store->Check(*opened, *latency, manifest->summary(file).fingerprint);
  };
  return ForEachAsync(manifest_->files(), check, cancelled);
}

IndexRef Catalog::KnownIndex(size_t file) {
  const std::lock_guard lock(mutex_);
  CollectOpened(file);
  return entries_[file].index;
}

uint64_t Catalog::RestartOffsetBefore(size_t file, uint64_t offset) {
  const IndexRef index = KnownIndex(file);
  return index ? index->points().AtOrBefore(offset).point.stream_offset : 0;
}

Status Catalog::IndexOf(size_t file, const Cancelled& cancelled, IndexRef* index) {
  return (*index = KnownIndex(file)) ? Status() : ReplaceIndex(file, cancelled, index);
}

Status Catalog::ReplaceIndex(size_t file, const Cancelled& cancelled, IndexRef* index) {
  const OpeningRef opening = Open(file);
  DATAOPS_RETURN_IF_ERROR(opening->Await(cancelled));
  Entry& entry = entries_[file];
  std::unique_lock loading(entry.loading, std::defer_lock);
  DATAOPS_RETURN_IF_ERROR(LockUnlessCancelled(loading, cancelled));
  std::unique_lock lock(mutex_);
  CollectOpened(file);
  if (entry.index && entry.index != *index) {
    *index = entry.index;
    return {};
  }
  lock.unlock();

  DATAOPS_RETURN_IF_ERROR(LoadOrBuildIndex(file, *opening->file, cancelled, index));
  lock.lock();
  entry.index = *index;
  return {};
}

Status Catalog::LoadOrBuildIndex(size_t file, const File& opened, const Cancelled& cancelled,
                                 IndexRef* index) const {
  const FileSummary& summary = manifest_->summary(file);
  const IndexRef failed = *index;
  IndexRef stored;
  const auto is_better = [&] {
    return stored &&
           (!failed || (!stored->HasSameSource(*failed) && !stored->header().lacks_points()));
  };
  DATAOPS_RETURN_IF_ERROR(store_->Load(opened, summary, &stored));
  if (!is_better()) {
    // The path may lead to a new copy of the file, whose index has another name.
    FileRef current;
    DATAOPS_RETURN_IF_ERROR(store_->files()->Open(opened.path(), &current));
    if (current->metadata_hash() != opened.metadata_hash()) {
      DATAOPS_RETURN_IF_ERROR(store_->Check(*current, *latency_, summary.fingerprint));
      DATAOPS_RETURN_IF_ERROR(store_->Load(*current, summary, &stored));
    }
  }
  if (!is_better()) return BuildIndex(file, cancelled, index);
  *index = stored;
  return {};
}

// Calls `use` again with another index if it fails, unless the error is transient.
template <typename Use>
Status Catalog::WithIndex(size_t file, const Cancelled& cancelled, const Use& use) {
  IndexRef index;
  DATAOPS_RETURN_IF_ERROR(IndexOf(file, cancelled, &index));
  for (int replaced = 0;; ++replaced) {
    const Status status = use(*index);
    if (status.ok() || IsTransient(status) || replaced == kMostReplacements) return status;
    DATAOPS_RETURN_IF_ERROR(ReplaceIndex(file, cancelled, &index));
  }
}

Status Catalog::BuildIndex(size_t file, const Cancelled& cancelled, IndexRef* index) const {
  const FileSummary& summary = manifest_->summary(file);
  const std::string& path = manifest_->path(file);
  IndexRef built;
  if (!store_->options().may_build && summary.compression != Compression::kNone) {
    // Graphs of earlier releases read these files on machines that have no index.
    store_->options().warn(
        Concat("Indexing ", path, " in memory; `dataops index` would save this"));
    DATAOPS_RETURN_IF_ERROR(IndexInMemory(*store_, path, summary, cancelled, &built));
  } else {
    if (store_->options().may_build) store_->options().warn(Concat("Indexing ", path));
    std::vector<FileSummary::Row> rows;
    FileRef indexed;
    DATAOPS_RETURN_IF_ERROR(
        IndexFiles(*store_, {path}, IndexMode::kBuild, false, cancelled, &rows));
    DATAOPS_RETURN_IF_ERROR(store_->files()->Open(path, &indexed));
    DATAOPS_RETURN_IF_ERROR(store_->Load(*indexed, summary, &built));
  }
  if (!built)
    return Error(Code::kFailedPrecondition, path, ": the file has changed since it was indexed");
  *index = std::move(built);
  return {};
}

Status Catalog::AddPointsIfNeeded(size_t file, uint64_t from, uint64_t to,
                                  const Cancelled& cancelled, IndexRef* index) {
  if (!(*index)->header().lacks_points()) return {};
  // Only a restart point leads past a broken member.
  const bool is_needed = (*index)->header().summary.damaged > 0 ||
                         (store_->options().may_build && to > from + kLongSeekBytes);
  if (!is_needed) return {};
  if (entries_[file].tried_adding_points) return IndexOf(file, cancelled, index);
  DATAOPS_RETURN_IF_ERROR(ReplaceIndex(file, cancelled, index));
  entries_[file].tried_adding_points = true;
  return {};
}

Status Catalog::FindPoint(size_t file, uint64_t from, uint64_t to, const Cancelled& cancelled,
                          RestartPointRef* point) {
  IndexRef index;
  DATAOPS_RETURN_IF_ERROR(IndexOf(file, cancelled, &index));
  DATAOPS_RETURN_IF_ERROR(AddPointsIfNeeded(file, from, to, cancelled, &index));
  return WithIndex(file, cancelled, [&](const Index& current) {
    const PointTable::Entry& entry = current.points().AtOrBefore(to);
    const auto found =
        entry.point.stream_offset > from ? std::make_shared<RestartPoint>() : nullptr;
    *point = found;
    return found ? current.ReadPoint(entry, found.get()) : Status();
  });
}

Status Catalog::Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                       Extent* extents) {
  return WithIndex(file, cancelled,
                   [&](const Index& index) { return index.Locate(slots, count, extents); });
}

Status Catalog::SlotAt(size_t file, uint64_t offset, const Cancelled& cancelled, uint64_t* slot) {
  const FileSummary& summary = manifest_->summary(file);
  uint64_t low = 0, high = offset == 0 ? 0 : summary.slots;
  uint64_t high_begin = offset == 0 ? 0 : summary.stream_bytes;
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    Extent extent;
    DATAOPS_RETURN_IF_ERROR(Locate(file, &middle, 1, cancelled, &extent));
    if (extent.begin < offset) {
      low = middle + 1;
    } else {
      high = middle;
      high_begin = extent.begin;
    }
  }
  *slot = high;
  if (high_begin == offset) return {};
  return Error(Code::kInvalidArgument, manifest_->path(file), ": no record starts at byte ", offset,
               "; check byte_offsets");
}

}  // namespace dataops
