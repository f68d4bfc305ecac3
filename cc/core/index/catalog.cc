#include "cc/core/index/catalog.h"

#include <chrono>
#include <utility>

#include "cc/core/index/survey.h"

namespace dataops {

Catalog::Catalog(FileSystemRef files, std::shared_ptr<const Manifest> manifest,
                 IndexOptions options)
    : manifest_(std::move(manifest)),
      store_(std::make_shared<IndexStore>(std::move(files), std::move(options))),
      entries_(manifest_->files()) {}

Catalog::OpeningRef Catalog::Open(size_t file) {
  Entry& entry = entries_[file];
  const std::lock_guard lock(mutex_);
  if (const OpeningRef known = entry.opening; known && (!known->done() || known->status().ok())) {
    Adopt(file);
    return known;
  }
  const auto opening = std::make_shared<Opening>();
  const bool needs_index =
      !entry.index && manifest_->summary(file).compression == Compression::kNone;
  RunAside(opening,
           [&opened = *opening, store = store_, manifest = manifest_, pace = pace_, file,
            needs_index]() -> Status {
             const FileSummary& summary = manifest->summary(file);
             DATAOPS_RETURN_IF_ERROR(
                 store->files()->OpenAtPace(manifest->path(file), *pace, &opened.file));
             if (needs_index)
               DATAOPS_RETURN_IF_ERROR(store->Load(*opened.file, summary, &opened.index));
             // An index that was found by the file's stamp says all that a check would.
             const bool is_known = opened.index && pace->slow() && store->options().may_build;
             return !is_known ? store->Check(*opened.file, *pace, summary.fingerprint) : Status();
           });
  entry.is_counted = false;
  return entry.opening = opening;
}

// Takes over what has been opened, if that is done. Needs the lock.
void Catalog::Adopt(size_t file) {
  constexpr size_t kMostCostly = 4;
  Entry& entry = entries_[file];
  if (!entry.opening || !entry.opening->done() || !entry.opening->status().ok()) return;
  if (!entry.index) entry.index = entry.opening->index;
  if (!entry.opening->file->facts().is_costly_to_keep || std::exchange(entry.is_counted, true))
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
  const auto check = [store = store_, manifest = manifest_, pace = pace_](size_t file) {
    FileRef opened;
    DATAOPS_RETURN_IF_ERROR(store->files()->OpenAtPace(manifest->path(file), *pace, &opened));
    return store->Check(*opened, *pace, manifest->summary(file).fingerprint);
  };
  return ForEachAside(manifest_->files(), check, cancelled);
}

// Replaces `index`, which is null or has proved invalid.
Status Catalog::ReplaceIndex(size_t file, const Cancelled& cancelled, IndexRef* index) {
  const OpeningRef opening = Open(file);
  DATAOPS_RETURN_IF_ERROR(opening->Await(cancelled));
  Entry& entry = entries_[file];
  std::unique_lock loading(entry.loading, std::defer_lock);
  while (!loading.try_lock_until(std::chrono::system_clock::now() + kCancellationPoll)) {
    if (cancelled()) return CancelledError();
  }
  std::unique_lock lock(mutex_);
  Adopt(file);
  if (entry.index && entry.index != *index) {
    *index = entry.index;
    return {};
  }
  lock.unlock();

  const FileSummary& summary = manifest_->summary(file);
  const bool was_invalid = *index != nullptr;
  if (!was_invalid) DATAOPS_RETURN_IF_ERROR(store_->Load(*opening->file, summary, index));
  if (was_invalid || !*index) {
    const std::string& path = manifest_->path(file);
    if (store_->options().may_build) store_->options().warn(Concat("Indexing ", path));
    std::vector<FileSummary::Row> rows;
    FileRef indexed;
    DATAOPS_RETURN_IF_ERROR(Survey(*store_, {path}, SurveyDepth::kBuild, false, cancelled, &rows));
    DATAOPS_RETURN_IF_ERROR(store_->files()->Open(path, &indexed));
    DATAOPS_RETURN_IF_ERROR(store_->Load(*indexed, summary, index));
    if (!*index)
      return Error(Code::kFailedPrecondition, path, ": the file has changed since it was indexed");
  }
  lock.lock();
  entry.index = *index;
  return {};
}

Status Catalog::Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                       Extent* extents) {
  std::unique_lock lock(mutex_);
  Adopt(file);
  IndexRef index = entries_[file].index;
  lock.unlock();
  if (!index) DATAOPS_RETURN_IF_ERROR(ReplaceIndex(file, cancelled, &index));
  if (index->Locate(slots, count, extents).ok()) return {};
  DATAOPS_RETURN_IF_ERROR(ReplaceIndex(file, cancelled, &index));
  return index->Locate(slots, count, extents);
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
