#include "cc/core/index/piece_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"

namespace dataops {

PieceCache& PieceCache::OfProcess() { return Inherited<PieceCache>(); }

uint64_t PieceCache::limit() const {
  const uint64_t budget = LimitOf(Memory::kIndexes);
  return budget - std::min<uint64_t>(table_bytes_, budget / 2);
}

void PieceCache::Keep(const IndexPieceRef& piece, bool is_remote) {
  // With less, a shuffle would lose a window's pieces before it has used them, at a request each.
  constexpr uint64_t kLeastRemoteBytes = 16 << 20;
  const uint64_t most = std::max(limit(), is_remote ? kLeastRemoteBytes : 0);
  const std::lock_guard lock(mutex);
  piece->last_used = clock_++;
  if (piece->bytes.size() <= most && pieces_.insert(piece).second)
    piece_bytes_ += piece->bytes.size();
  if (piece_bytes_ <= most) return;

  std::vector<std::pair<uint64_t, IndexPieceRef>> by_age;
  by_age.reserve(pieces_.size());
  for (const IndexPieceRef& each : pieces_) {
    if (each != piece) by_age.emplace_back(each->last_used, each);
  }
  std::sort(by_age.begin(), by_age.end());
  for (const auto& [_, oldest] : by_age) {
    if (piece_bytes_ <= most - most / 8) break;
    pieces_.erase(oldest);
    piece_bytes_ -= oldest->bytes.size();
  }
}

void PieceCache::NoteUse(const IndexPiece& piece) const {
  const uint64_t now = clock_.load(std::memory_order_relaxed);
  // A store would take the cache line from the other cores.
  if (piece.last_used.load(std::memory_order_relaxed) != now)
    piece.last_used.store(now, std::memory_order_relaxed);
}

void PieceCache::Forget(const IndexPieceRef& piece) {
  const std::lock_guard lock(mutex);
  if (pieces_.erase(piece) > 0) piece_bytes_ -= piece->bytes.size();
}

}  // namespace dataops
