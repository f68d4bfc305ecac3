// Reads numbered slots of a compressed file, forwards only.
#ifndef CC_CORE_LOAD_INFLATE_CURSOR_H_
#define CC_CORE_LOAD_INFLATE_CURSOR_H_

#include <optional>

#include "cc/core/format/scanner.h"
#include "cc/core/index/gather.h"

namespace dataops {

class InflateCursor {
 public:
  InflateCursor(Catalog& catalog, size_t file) : catalog_(catalog), file_(file) {}

  size_t file() const { return file_; }
  uint64_t slot() const { return slot_; }  // The next one.

  // `first` must not be below slot(). Like Gather, it fails only when cancelled.
  Status Read(uint64_t first, uint64_t count, const Cancelled& cancelled, Gathered* gathered);

 private:
  Status Refill();

  Catalog& catalog_;
  const size_t file_;
  std::optional<Scanner> scanner_;
  Chunk chunk_;
  size_t taken_ = 0;
  uint64_t slot_ = 0;
  bool ended_ = false;
  std::optional<Loss> latest_loss_;  // It also explains slots that are missing at the end.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_INFLATE_CURSOR_H_
