#include "cc/core/index/catalog.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>

#include "cc/core/base/random.h"

namespace dataops {
namespace {

constexpr uint64_t kIndexMemoryBytes = 64 << 20;

std::atomic<size_t> files_kept_open = 0;  // By all catalogs.

size_t OpenFileLimit() {
  constexpr rlim_t kMost = 512;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min(kMost, limit.rlim_cur / 4);
}

}  // namespace

Catalog::Catalog(const FileSystem& files, std::shared_ptr<const Manifest> manifest,
                 IndexOptions options)
    : files_(files),
      manifest_(std::move(manifest)),
      store_(files, std::move(options)),
      entries_(manifest_->files()) {}

Catalog::~Catalog() { files_kept_open -= kept_.size(); }

Status Catalog::Open(size_t file, FileRef* opened) {
  Entry& entry = entries_[file];
  std::unique_lock lock(mutex_);
  if ((*opened = entry.file)) return {};
  const std::optional<uint64_t> checked_stamp = entry.checked_stamp;
  lock.unlock();
  DATAOPS_RETURN_IF_ERROR(files_.Open(manifest_->path(file), opened));
  if (checked_stamp != (*opened)->stamp()) {
    DATAOPS_RETURN_IF_ERROR(CheckAsIndexed(**opened, manifest_->summary(file).fingerprint));
  }
  lock.lock();
  entry.checked_stamp = (*opened)->stamp();
  if (!entry.file) Keep(file, *opened);
  return {};
}

// Shuffled batches sweep over the files, so the least recently used one would be needed soonest.
void Catalog::Keep(size_t file, const FileRef& opened) {
  if (kept_.empty() || files_kept_open < OpenFileLimit()) {
    kept_.push_back(file);
    ++files_kept_open;
  } else {
    entries_[std::exchange(kept_[Reduce(Mix(++evictions_), kept_.size())], file)].file = nullptr;
  }
  entries_[file].file = opened;
}

Status Catalog::CheckAll(const Cancelled& cancelled) {
  const auto check = [this](size_t file, const Cancelled&) {
    FileRef opened;
    DATAOPS_RETURN_IF_ERROR(files_.Open(manifest_->path(file), &opened));
    return CheckAsIndexed(*opened, manifest_->summary(file).fingerprint);
  };
  return ForEachInParallel(manifest_->files(), FilesAtOnce(), check, cancelled);
}

void Catalog::ReadCached(const File& file, std::vector<ReadRequest>* requests) {
  constexpr size_t kFewestRequests = 4;
  if (file.descriptor() < 0 || requests->size() < kFewestRequests) return;
  std::unique_lock lock(mutex_);
  if (idle_rings_.empty()) idle_rings_.push_back(std::make_unique<ReadRing>());
  std::unique_ptr<ReadRing> ring = std::move(idle_rings_.back());
  idle_rings_.pop_back();
  lock.unlock();
  ring->ReadCached(file.descriptor(), requests);
  lock.lock();
  idle_rings_.push_back(std::move(ring));
}

// Replaces `index`, which is null or has proved invalid.
Status Catalog::LoadIndex(size_t file, const Cancelled& cancelled,
                          std::shared_ptr<const Index>* index) {
  Entry& entry = entries_[file];
  std::unique_lock loading(entry.loading, std::defer_lock);
  while (
      !loading.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(50))) {
    if (cancelled()) return CancelledError();
  }
  std::unique_lock lock(mutex_);
  if (entry.index == *index) {
    const uint64_t room = kIndexMemoryBytes - std::min(kIndexMemoryBytes, index_bytes_);
    lock.unlock();
    FileRef opened;
    DATAOPS_RETURN_IF_ERROR(Open(file, &opened));
    DATAOPS_RETURN_IF_ERROR(store_.Load(opened, manifest_->summary(file), room,
                                        /*rebuild=*/*index != nullptr, cancelled, index));
    lock.lock();
    index_bytes_ += (*index)->memory_bytes();
    entry.index = *index;
  }
  *index = entry.index;
  return {};
}

Status Catalog::Locate(size_t file, const uint64_t* slots, size_t count, const Cancelled& cancelled,
                       Extent* extents) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const Index> index = entries_[file].index;
  lock.unlock();
  if (!index) DATAOPS_RETURN_IF_ERROR(LoadIndex(file, cancelled, &index));
  if (index->Locate(slots, count, extents).ok()) return {};
  DATAOPS_RETURN_IF_ERROR(LoadIndex(file, cancelled, &index));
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
