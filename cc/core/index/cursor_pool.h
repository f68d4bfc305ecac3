// Keeps the StreamCursors that CompressedReaders have finished with. If one batch ends at offset
// 900 of a file and the next begins there, the next goes on with the same decoder and does not go
// back to a restart point. A Catalog owns one. Thread-safe.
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

  // Removes the cursor of `file` that is closest before `offset` and beyond the restart point at
  // `point`. Null if there is none.
  CursorRef Take(size_t file, uint64_t point, uint64_t offset);
  // Cursors that are far from any restart point are the last to be dropped.
  void Keep(size_t file, CursorRef cursor, bool is_far_from_points);
  uint64_t held() const { return held_; }

 private:
  struct Idle {
    size_t file;
    CursorRef cursor;
    bool is_far_from_points;
    uint64_t bytes;
  };

  std::mutex mutex_;
  std::list<Idle> idle_;  // Oldest first.
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_CURSOR_POOL_H_
