#include "cc/core/index/catalog.h"

#include <chrono>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/index/file_opener.h"
#include "cc/core/index/indexing.h"
#include "cc/core/io/cached_file.h"

namespace dataops {

Status LockUnlessCancelled(std::unique_lock<std::timed_mutex>& lock, const Cancelled& cancelled) {
  while (!lock.try_lock_until(std::chrono::system_clock::now() + kCancellationPoll)) {
    if (cancelled()) return CancelledError();
  }
  return {};
}

Catalog::Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest,
                 IndexOptions options)
    : manifest_(std::move(manifest)), options_(std::move(options)), entries_(manifest_->files()) {
  IndexOptions each = options_;
  each.kept = nullptr;  // A task on an I/O thread may be the last to hold a store.
  for (size_t i = 0, hinted = each.hints ? each.hints->folders.size() : 0; i <= hinted; ++i) {
    each.folder = i < hinted ? each.hints->folders[i] : options_.folder;
    may_have_remote_index_ |= each.folder.find("://") != std::string::npos;
    stores_.push_back(std::make_shared<IndexStore>(files, each));
  }
  if (MayUseKept()) TakeKept();
}

Catalog::~Catalog() {
  if (!MayUseKept()) return;
  KeptCatalog& kept = *options_.kept;
  const std::lock_guard lock(kept.mutex);
  if (kept.latest != this) return;
  kept.latest = nullptr;
  // With no memory for this, the next catalog starts afresh.
  static_cast<void>(CatchOutOfMemory([&] { return kept.files = KnownFiles(), Status(); }));
}

std::vector<KeptCatalog::Known> Catalog::KnownFiles() {
  std::vector<KeptCatalog::Known> files;
  const std::lock_guard lock(mutex_);
  for (const size_t file : by_use_) {
    const Entry& entry = entries_[file];
    const FileRef opened = entry.opening && entry.is_collected ? entry.opening->file : nullptr;
    // Reads from the disk cache would never notice that the object has been replaced.
    const bool is_kept = opened && opened->info().expected_latency > LatencyEstimator::Duration() &&
                         !opened->info().is_costly_to_keep && !MayBeCached(opened->path());
    files.push_back({file, entry.metadata_hash, entry.index, is_kept ? opened : nullptr});
  }
  return files;
}

void Catalog::TakeKept() {
  KeptCatalog& kept = *options_.kept;
  const std::lock_guard lock(kept.mutex);
  std::vector<KeptCatalog::Known> files =
      kept.latest != nullptr ? kept.latest->KnownFiles() : std::exchange(kept.files, {});
  for (KeptCatalog::Known& known : files) {
    if (known.file >= entries_.size() ||
        !(known.index->header().summary.fingerprint == manifest_->summary(known.file).fingerprint))
      continue;
    Entry& entry = entries_[known.file];
    entry.metadata_hash = known.metadata_hash;
    SetIndex(known.file, std::move(known.index));
    if (!known.remote) continue;
    const FileInfo& info = known.remote->info();
    latency_->ObserveRemoteOpen(info.expected_latency, info.read_ahead_bytes);
    entry.opening = std::make_shared<Opening>();
    entry.opening->file = std::move(known.remote);
    entry.opening->is_inherited = true;
    entry.opening->Finish({});
    entry.is_collected = true;
  }
  kept.latest = this;
}

const FileHints::Hint* Catalog::HintOf(size_t file) const {
  return options_.hints && options_.hints->by_file[file] ? &*options_.hints->by_file[file]
                                                         : nullptr;
}

const std::shared_ptr<const IndexStore>& Catalog::StoreOf(size_t file) const {
  const FileHints::Hint* const hint = HintOf(file);
  return hint != nullptr ? stores_[hint->folder] : stores_.back();
}

Catalog::OpeningRef Catalog::Open(size_t file) {
  Entry& entry = entries_[file];
  const std::lock_guard lock(mutex_);
  if (const OpeningRef known = entry.opening; known && (!known->done() || known->status().ok())) {
    CollectOpened(file);
    return known;
  }
  const auto opening = std::make_shared<Opening>();
  RunAsync(opening, [&opened = *opening,
                     opener = FileOpener{StoreOf(file), manifest_, latency_, file, HintOf(file),
                                         entry.index, entry.metadata_hash}] {
    return opener.Open(&opened.file, &opened.index);
  });
  entry.is_collected = false;
  return entry.opening = opening;
}

// Keeps the index of a finished opening, and closes the oldest costly file. Needs the lock.
void Catalog::CollectOpened(size_t file) {
  constexpr size_t kMostCostly = 4;
  Entry& entry = entries_[file];
  const Opening* const opening = entry.opening.get();
  if (entry.is_collected || opening == nullptr || !opening->done() || !opening->status().ok())
    return;
  entry.is_collected = true;
  const uint64_t hash = opening->file->metadata_hash();
  if (std::exchange(entry.metadata_hash, hash) != hash || !entry.index)
    SetIndex(file, opening->index);
  if (!opening->file->info().is_costly_to_keep) return;
  costly_.push_back(file);
  if (costly_.size() <= kMostCostly) return;
  entries_[costly_.front()].opening = nullptr;
  costly_.pop_front();
}

// Needs the lock.
void Catalog::SetIndex(size_t file, IndexRef index) {
  constexpr size_t kFewestFiles = 128;  // Two windows of a shuffle.
  const auto drop = [this](Entry& entry) {
    table_bytes_ -= std::exchange(entry.index, nullptr)->table_bytes();
    by_use_.erase(entry.use);
  };
  Entry& entry = entries_[file];
  if (entry.index) drop(entry);
  if (!index) return;
  entry.use = by_use_.insert(by_use_.end(), file);
  table_bytes_ += index->table_bytes();
  entry.index = std::move(index);
  while (by_use_.size() > kFewestFiles && table_bytes_ > LimitOf(Memory::kIndexes) / 2) {
    Entry& oldest = entries_[by_use_.front()];
    drop(oldest);
    oldest.opening = nullptr;  // It holds the index too.
  }
}

void Catalog::Close(size_t file) {
  const std::lock_guard lock(mutex_);
  entries_[file].opening = nullptr;
  SetIndex(file, nullptr);
}

Status Catalog::CheckAll(const Cancelled& cancelled) {
  const auto check = [store = stores_.back(), manifest = manifest_, latency = latency_,
                      hints = options_.hints](size_t file) {
    if (hints && hints->by_file[file]) return Status();
    FileRef opened;
    DATAOPS_RETURN_IF_ERROR(store->files()->OpenTimed(manifest->path(file), *latency, &opened));
    return store->Check(*opened, *latency, manifest->summary(file).fingerprint);
  };
  return ForEachAsync(manifest_->files(), check, cancelled);
}

IndexRef Catalog::KnownIndex(size_t file) {
  const std::lock_guard lock(mutex_);
  CollectOpened(file);
  const Entry& entry = entries_[file];
  if (entry.index) by_use_.splice(by_use_.end(), by_use_, entry.use);
  return entry.index;
}

void Catalog::PrefetchPieces(size_t file, const uint64_t* slots, size_t count,
                             std::vector<OperationRef>* loads) {
  if (!may_have_remote_index_) return;
  if (const IndexRef index = KnownIndex(file); index && index->is_remote())
    index->Prefetch(slots, count, loads);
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
  SetIndex(file, *index);
  return {};
}

Status Catalog::LoadOrBuildIndex(size_t file, const File& opened, const Cancelled& cancelled,
                                 IndexRef* index) const {
  const FileSummary& summary = manifest_->summary(file);
  const IndexStore& store = *StoreOf(file);
  const IndexRef failed = *index;
  IndexRef stored;
  const auto is_better = [&] {
    return stored &&
           (!failed || (!stored->HasSameSource(*failed) && !stored->header().lacks_points()));
  };
  DATAOPS_RETURN_IF_ERROR(store.Load(opened, summary, &stored));
  if (!is_better()) {
    // The path may lead to a new copy of the file, whose index has another name.
    FileRef current;
    DATAOPS_RETURN_IF_ERROR(store.files()->Open(opened.path(), &current));
    if (current->metadata_hash() != opened.metadata_hash()) {
      DATAOPS_RETURN_IF_ERROR(store.Check(*current, *latency_, summary.fingerprint));
      DATAOPS_RETURN_IF_ERROR(store.Load(*current, summary, &stored));
    }
  }
  // A damaged or missing index under one name leaves a manifest's file the other.
  if (!stored && HintOf(file) != nullptr)
    DATAOPS_RETURN_IF_ERROR(store.LoadByFingerprint(summary, &stored));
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
  const IndexStore& store = *StoreOf(file);
  IndexRef built;
  if (!options_.may_build && summary.compression != Compression::kNone) {
    // Graphs of earlier releases read these files on machines that have no index.
    options_.warn(Concat("Indexing ", path, " in memory; `dataops index` would save this"));
    DATAOPS_RETURN_IF_ERROR(IndexInMemory(store, path, summary, cancelled, &built));
  } else {
    if (options_.may_build) options_.warn(Concat("Indexing ", path));
    std::vector<FileSummary::Row> rows;
    FileRef indexed;
    DATAOPS_RETURN_IF_ERROR(IndexFiles(store, {path}, IndexMode::kBuild, false, cancelled, &rows));
    DATAOPS_RETURN_IF_ERROR(store.files()->Open(path, &indexed));
    DATAOPS_RETURN_IF_ERROR(store.Load(*indexed, summary, &built));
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
  const bool is_needed =
      (*index)->header().summary.damaged > 0 || (options_.may_build && to > from + kLongSeekBytes);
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
