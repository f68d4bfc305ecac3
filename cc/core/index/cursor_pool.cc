#include "cc/core/index/cursor_pool.h"

#include <algorithm>

#include "cc/core/base/limits.h"

namespace dataops {

CursorPool::CursorRef CursorPool::Take(size_t file, uint64_t point, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  auto best = idle_.end();
  for (auto idle = idle_.begin(); idle != idle_.end(); ++idle) {
    const StreamCursor& cursor = *idle->cursor;
    if (idle->file == file && cursor.begin() <= offset && cursor.end() > point &&
        (best == idle_.end() || cursor.end() > best->cursor->end())) {
      best = idle;
    }
  }
  if (best == idle_.end()) return nullptr;
  CursorRef taken = std::move(best->cursor);
  held_ -= best->bytes;
  idle_.erase(best);
  return taken;
}

void CursorPool::Keep(size_t file, CursorRef cursor, bool is_far_from_points) {
  // Most cursors near a point are never taken again, since the next reader has begun already.
  constexpr ptrdiff_t kMostReplaceable = 16;
  constexpr size_t kMost = 256;
  const auto is_replaceable = [](const Idle& idle) { return !idle.is_far_from_points; };
  const uint64_t bytes = cursor->held();
  std::list<Idle> dropped;  // Freed without the lock.
  const std::lock_guard lock(mutex_);
  idle_.push_back({file, std::move(cursor), is_far_from_points, bytes});
  held_ += bytes;
  while (idle_.size() > 1 &&
         (idle_.size() > kMost || held_ > LimitOf(Memory::kReadAhead) / 2 ||
          std::count_if(idle_.begin(), idle_.end(), is_replaceable) > kMostReplaceable)) {
    auto oldest = std::find_if(idle_.begin(), idle_.end(), is_replaceable);
    if (oldest == idle_.end()) oldest = idle_.begin();
    held_ -= oldest->bytes;
    dropped.splice(dropped.end(), idle_, oldest);
  }
}

}  // namespace dataops
