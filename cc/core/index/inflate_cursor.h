// Reads numbered slots of a compressed file, forwards only.
#ifndef CC_CORE_INDEX_INFLATE_CURSOR_H_
#define CC_CORE_INDEX_INFLATE_CURSOR_H_

#include <optional>

#include "cc/core/format/scanner.h"
#include "cc/core/index/gather.h"

namespace dataops {

class InflateCursor {
 public:
  InflateCursor(Catalog& catalog, size_t file) : catalog_(catalog), file_(file) {}

  size_t file() const { return file_; }
  uint64_t slot() const { return slot_; }  // The next one.

  // Fills `gathered`, which is empty or holds what an earlier call with these arguments left;
  // `first` must not be below slot() unless so. Like Gatherer::Step, it returns Pending() or fails
  // only when cancelled. After a failed read, the rows that remain are a Loss, until a later call
  // gets further.
  Status Read(uint64_t first, uint64_t count, const Cancelled& cancelled, Gathered* gathered);
  const OperationRef& awaited() const { return awaited_; }
  uint64_t held() const { return feed_ ? feed_->held() : 0; }

 private:
  Status Refill();

  Catalog& catalog_;
  const size_t file_;
  OperationRef awaited_;
  Catalog::OpeningRef opening_;
  std::unique_ptr<Feed> feed_;
  std::optional<Scanner> scanner_;
  Chunk chunk_;
  size_t taken_ = 0;
  uint64_t slot_ = 0;
  bool ended_ = false;
  std::optional<Loss> latest_loss_;  // It also explains slots that are missing at the end.
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_INFLATE_CURSOR_H_
