// Reads ascending ranges of a compressed file's uncompressed bytes for a Gatherer. For each it goes
// on with a cursor or starts one at a restart point, whichever is closer: with points at 0 and 200
// and a cursor at 120, offset 150 takes the cursor and offset 250 takes the point.
#ifndef CC_CORE_INDEX_COMPRESSED_READER_H_
#define CC_CORE_INDEX_COMPRESSED_READER_H_

#include <memory>

#include "cc/core/index/catalog.h"

namespace dataops {

// For one thread at a time.
class CompressedReader {
 public:
  // No range ends after `last_end`.
  CompressedReader(Catalog& catalog, size_t file, FileRef opened, IndexRef index, uint64_t last_end)
      : catalog_(catalog),
        file_(file),
        opened_(std::move(opened)),
        index_(std::move(index)),
        last_end_(last_end) {}

  // May return Pending(). If it succeeds but `request` is incomplete, cursor() has a fault.
  Status Read(const Cancelled& cancelled, ReadRequest* request);
  const OperationRef& awaited() const { return awaited_; }
  const StreamCursor& cursor() const { return *cursor_; }
  // Returns the cursor to the catalog's pool.
  void Finish();

 private:
  struct PointRead : Operation {
    RestartPoint point;
  };

  bool IsCursorCloserThan(const RestartPoint& point) const;
  Status Seek(const Cancelled& cancelled, ReadRequest* request);
  void StartFrom(const PointTable::Entry& entry);

  Catalog& catalog_;
  const size_t file_;
  const FileRef opened_;
  IndexRef index_;
  const uint64_t last_end_;
  CursorPool::CursorRef cursor_;
  std::shared_ptr<PointRead> point_read_;  // Until the cursor has started.
  int index_replacements_ = 0;
  OperationRef awaited_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_COMPRESSED_READER_H_
