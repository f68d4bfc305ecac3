#include "cc/core/io/prefetcher.h"

#include <algorithm>
#include <cstring>

#include "cc/core/io/cached_file.h"

namespace dataops {

Status Prefetcher::Read(uint64_t offset, size_t size, char* out, size_t* read) {
  constexpr size_t kLongestCached = 16 << 20;
  std::unique_lock lock(mutex_);
  awaited_ = nullptr;
  Drop(fetches_.begin(), FirstEndingAfter(offset));
  bool may_be_cached = true;
  for (*read = 0; *read < size;) {
    const uint64_t at = position_ = offset + *read;
    auto next = FirstEndingAfter(at);
    if (next == fetches_.end() || (*next)->offset > at) {
      const uint64_t gap = (next == fetches_.end() ? file_->size() : (*next)->offset) - at;
      if (may_be_cached) {
        ReadRequest request{at, std::min<size_t>({gap, size - *read, kLongestCached}), out + *read};
        position_ += request.size;
        lock.unlock();
        file_->ReadCached(&request, 1, *latency_);
        lock.lock();
        *read += request.read;
        may_be_cached = request.read == request.size;
        continue;
      }
      next = Fetch(next, at,
                   std::min<size_t>(
                       {gap, std::max(size - *read, kSmallestFetch), file_->info().request_bytes}));
    }
    const RangeReadRef fetch = *next;
    if (!fetch->done()) {
      awaited_ = fetch;
      return Pending();
    }
    const uint64_t end = fetch->offset + fetch->read;
    if (at >= end) {  // It failed there, or the file has shrunk.
      // The fetches behind it may have failed for the same transient reason.
      if (!fetch->status().ok()) Drop(fetches_.begin(), fetches_.end());
      return fetch->status();
    }
    const size_t count = std::min<uint64_t>(end - at, size - *read);
    lock.unlock();
    std::memcpy(out + *read, fetch->out + (at - fetch->offset), count);
    lock.lock();
    *read += count;
  }
  position_ = offset + size;
  // A file's first bytes are read twice: once to tell its compression.
  if (offset > 0 && position_ >= file_->size()) Drop(fetches_.begin(), fetches_.end());
  return {};
}

OperationRef Prefetcher::awaited() const {
  const std::lock_guard lock(mutex_);
  return awaited_;
}

bool Prefetcher::FetchAhead(uint64_t most, uint64_t* budget, uint64_t limit) {
  limit = std::min(limit, file_->size());
  const std::lock_guard lock(mutex_);
  if (!seems_cached_.has_value()) seems_cached_ = SeemsCached(limit);
  if (*seems_cached_) return true;
  const size_t each =
      std::min<uint64_t>(std::max<uint64_t>(most / 2, kSmallestFetch), file_->info().request_bytes);
  for (;;) {
    const uint64_t offset = std::max(position_, fetches_.empty() ? 0 : fetches_.back()->end());
    const size_t size = std::min<uint64_t>(each, limit - std::min(offset, limit));
    if (size == 0 || held_ + size > std::max(most, each)) return true;
    if (size > *budget) return false;
    Fetch(fetches_.end(), offset, size);
    *budget -= size;
  }
}

void Prefetcher::SkipTo(uint64_t offset) {
  const std::lock_guard lock(mutex_);
  position_ = std::max(position_, offset);
  Drop(fetches_.begin(), FirstEndingAfter(offset));
}

bool Prefetcher::DropLast() {
  const std::lock_guard lock(mutex_);
  if (fetches_.empty() || fetches_.back() == awaited_) return false;
  Drop(fetches_.end() - 1, fetches_.end());
  return true;
}

// A remote file is slow to open even if the disk cache has it all. Fetching ahead would then only
// copy it twice.
bool Prefetcher::SeemsCached(uint64_t limit) const {
  return dataops::SeemsCached(*file_, position_, limit);
}

Prefetcher::Fetches::iterator Prefetcher::Fetch(Fetches::iterator before, uint64_t offset,
                                                size_t size) {
  const auto block = std::make_shared<Block>(size);
  const auto added =
      fetches_.insert(before, StartRead(file_, latency_, {offset, size, block->data()}, block));
  held_ += size;
  seems_cached_ = false;
  return added;
}

Prefetcher::Fetches::iterator Prefetcher::FirstEndingAfter(uint64_t offset) {
  return std::find_if(fetches_.begin(), fetches_.end(),
                      [&](const RangeReadRef& fetch) { return fetch->end() > offset; });
}

void Prefetcher::Drop(Fetches::iterator begin, Fetches::iterator end) {
  for (auto fetch = begin; fetch != end; ++fetch) held_ -= (*fetch)->size;
  fetches_.erase(begin, end);
}

}  // namespace dataops
