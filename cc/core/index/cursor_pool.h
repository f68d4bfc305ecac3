// Keeps the cursors that readers have left, for whoever reads on from there. Thread-safe.
#ifndef CC_CORE_INDEX_CURSOR_POOL_H_
#define CC_CORE_INDEX_CURSOR_POOL_H_

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "cc/core/index/stream_cursor.h"

namespace dataops {

class CursorPool {
 public:
  using CursorRef = std::unique_ptr<StreamCursor>;

  // The one that is nearest to `offset` and has got beyond `point`, or null.
  CursorRef Take(size_t file, uint64_t point, uint64_t offset);
  // `is_precious` if no restart point is near.
  void Keep(size_t file, CursorRef cursor, bool is_precious);
  uint64_t held() const { return held_; }

 private:
  struct Idle {
    size_t file;
    CursorRef cursor;
    bool is_precious;
    uint64_t bytes;
  };

  std::mutex mutex_;
  std::list<Idle> idle_;  // Oldest first.
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_CURSOR_POOL_H_
