#include "cc/core/io/feed.h"

#include <algorithm>
#include <cstring>

namespace dataops {

Status Feed::Read(uint64_t offset, size_t size, char* out, size_t* read) {
  constexpr size_t kLongestAtHand = 16 << 20;
  std::unique_lock lock(mutex_);
  awaited_ = nullptr;
  Drop(fetches_.begin(), FirstEndingAfter(offset));
  bool may_be_at_hand = true;
  for (*read = 0; *read < size;) {
    const uint64_t at = position_ = offset + *read;
    auto next = FirstEndingAfter(at);
    if (next == fetches_.end() || (*next)->offset > at) {
      const uint64_t gap = (next == fetches_.end() ? file_->size() : (*next)->offset) - at;
      if (may_be_at_hand) {
        ReadRequest request{at, std::min<size_t>({gap, size - *read, kLongestAtHand}), out + *read};
        position_ += request.size;
        lock.unlock();
        file_->ReadAtHand(&request, 1, *pace_);
        lock.lock();
        *read += request.read;
        may_be_at_hand = request.read == request.size;
        continue;
      }
      next = Fetch(next, at,
                   std::min<size_t>({gap, std::max(size - *read, kSmallestFetch),
                                     file_->facts().request_bytes}));
    }
    const RangeReadRef fetch = *next;
    if (!fetch->done()) {
      awaited_ = fetch;
      return Pending();
    }
    const uint64_t end = fetch->offset + fetch->read;
    if (at >= end) {  // It failed there, or the file has shrunk.
      // The fetches behind it may have failed for the same passing reason.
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

OperationRef Feed::awaited() const {
  const std::lock_guard lock(mutex_);
  return awaited_;
}

bool Feed::FetchAhead(uint64_t most, uint64_t* budget, uint64_t limit) {
  limit = std::min(limit, file_->size());
  const std::lock_guard lock(mutex_);
  const size_t each = std::min<uint64_t>(std::max<uint64_t>(most / 2, kSmallestFetch),
                                         file_->facts().request_bytes);
  for (;;) {
    const uint64_t offset = std::max(position_, fetches_.empty() ? 0 : fetches_.back()->end());
    const size_t size = std::min<uint64_t>(each, limit - std::min(offset, limit));
    if (size == 0 || held_ + size > std::max(most, each)) return true;
    if (size > *budget) return false;
    Fetch(fetches_.end(), offset, size);
    *budget -= size;
  }
}

void Feed::SkipTo(uint64_t offset) {
  const std::lock_guard lock(mutex_);
  position_ = std::max(position_, offset);
  Drop(fetches_.begin(), FirstEndingAfter(offset));
}

void Feed::DropAhead() {
  const std::lock_guard lock(mutex_);
  Drop(FirstEndingAfter(awaited_ ? awaited_->end() : position_), fetches_.end());
}

Feed::Fetches::iterator Feed::Fetch(Fetches::iterator before, uint64_t offset, size_t size) {
  const auto block = std::make_shared<Block>(size);
  const auto added =
      fetches_.insert(before, StartRead(file_, pace_, {offset, size, block->data()}, block));
  held_ += size;
  return added;
}

Feed::Fetches::iterator Feed::FirstEndingAfter(uint64_t offset) {
  return std::find_if(fetches_.begin(), fetches_.end(),
                      [&](const RangeReadRef& fetch) { return fetch->end() > offset; });
}

void Feed::Drop(Fetches::iterator begin, Fetches::iterator end) {
  for (auto fetch = begin; fetch != end; ++fetch) held_ -= (*fetch)->size;
  fetches_.erase(begin, end);
}

}  // namespace dataops
