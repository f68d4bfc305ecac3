// Looks up in the indexes how large records are, before they are read. WindowPlanner and Loader use
// it to stay within the memory limit. A file's average would not do: in a file that is sorted by
// length, the last records may be a thousand times as large.
#ifndef CC_CORE_LOAD_RECORD_SIZES_H_
#define CC_CORE_LOAD_RECORD_SIZES_H_

#include <map>
#include <vector>

#include "cc/core/index/catalog.h"
#include "cc/core/load/selection.h"

namespace dataops {

// Where some records of one file are.
struct FileBytes {
  size_t file = 0;
  Range offsets;       // From the first to the end of the last, in the uncompressed file.
  uint64_t bytes = 0;  // Of the records alone, without those in between.
};

// For one thread at a time, which must hold no lock: reading an index may block.
//
// It never waits for a file to open, or for a bucket. It starts that, answers from the file's
// average, and sets awaited(); the caller then discards the answers and asks again later. The
// average also stands in for a file that cannot be opened, whose error is reported when its records
// are read.
class RecordSizes {
 public:
  explicit RecordSizes(Catalog& catalog) : catalog_(catalog) {}

  // Starts a series of questions, which `cancelled` must outlive.
  void Begin(const Cancelled& cancelled);
  // Whether the answers since Begin are final: no file is being opened, and nobody has cancelled.
  bool is_final() const { return !awaited_ && !was_cancelled_; }
  const OperationRef& awaited() const { return awaited_; }
  // Lets later questions try the files again that have failed.
  void ForgetFailures() { openings_.clear(), piece_loads_.clear(); }

  // `source` must be in file order, and each range of its `numbers` must lie in one file.
  std::vector<FileBytes> Measure(const Selection& source, const std::vector<Range>& numbers);
  // These take ranges over several files, and slots in any order.
  uint64_t BytesOf(const Selection& source, const std::vector<Range>& numbers);
  uint64_t BytesOf(const std::vector<uint64_t>& slots);

  // Starts to open a file that later questions will be about.
  void Prefetch(size_t file);

 private:
  std::vector<FileBytes> MeasureSlots(const std::vector<Range>& slots);
  bool NeedsIndex(size_t file) const;
  bool Locate(size_t file, const std::vector<uint64_t>& slots, std::vector<Extent>* extents);

  Catalog& catalog_;
  const Cancelled* cancelled_ = nullptr;
  bool was_cancelled_ = false;
  OperationRef awaited_;
  std::map<size_t, OperationRef> openings_;  // By file. Null if its index has failed.
  std::vector<OperationRef> piece_loads_;    // They keep their pieces until the answers are final.
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_RECORD_SIZES_H_
