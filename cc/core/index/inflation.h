// Reads ascending ranges of a compressed file, each from the nearest cursor or restart point.
#ifndef CC_CORE_INDEX_INFLATION_H_
#define CC_CORE_INDEX_INFLATION_H_

#include <memory>

#include "cc/core/index/catalog.h"

namespace dataops {

// For one thread at a time.
class Inflation {
 public:
  // No range ends after `goal`.
  Inflation(Catalog& catalog, size_t file, FileRef opened, IndexRef index, uint64_t goal)
      : catalog_(catalog),
        file_(file),
        opened_(std::move(opened)),
        index_(std::move(index)),
        goal_(goal) {}

  // May return Pending(). If it succeeds but `request` is incomplete, cursor() has a fault.
  Status Read(const Cancelled& cancelled, ReadRequest* request);
  const OperationRef& awaited() const { return awaited_; }
  const StreamCursor& cursor() const { return *cursor_; }
  // Leaves the cursor to the catalog.
  void Finish();

 private:
  struct PointRead : Operation {
    RestartPoint point;
  };

  bool Leads(const RestartPoint& point) const;
  Status Position(const Cancelled& cancelled, ReadRequest* request);
  void StartFrom(const PointTable::Entry& entry);

  Catalog& catalog_;
  const size_t file_;
  const FileRef opened_;
  IndexRef index_;
  const uint64_t goal_;
  CursorPool::CursorRef cursor_;
  std::shared_ptr<PointRead> point_read_;  // Until the cursor has started.
  int index_replacements_ = 0;
  OperationRef awaited_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_INFLATION_H_
