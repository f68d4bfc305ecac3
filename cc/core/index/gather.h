// Reads records by number, through the indexes of their files. The Loader, its windows and
// RecordSource make one Gatherer for each set of records that they want.
//
// It sorts the slots, divides them into a Part for each file, and joins neighbours into Runs of one
// read each. Slots {105, 7, 3, 4} of two files with 100 each make the parts {3, 4, 7} and {5}. If 5
// and 6 are short, the first part is one run; otherwise it is {3, 4} and {7}.
#ifndef CC_CORE_INDEX_GATHER_H_
#define CC_CORE_INDEX_GATHER_H_

#include <cstdint>
#include <vector>

#include "cc/core/format/record_batch.h"
#include "cc/core/index/catalog.h"
#include "cc/core/index/compressed_reader.h"

namespace dataops {

// Says why some rows of a batch have no record.
struct Loss {
  size_t row = 0;  // The first of them.
  size_t file = 0;
  std::optional<uint64_t> damage_begin;  // Unset if the file could not be read at all.
  Status error;
};

struct Gathered {
  RecordBatch batch;         // A lost row is a view with null data.
  std::vector<Loss> losses;  // By row.
};

// Reads the manifest's `slots`, in that order, and checks their CRCs. Neighbours share one read.
// A compressed file is decompressed from the nearest restart point or idle cursor of the catalog.
// For one thread at a time.
class Gatherer {
 public:
  // Gaps of up to `read_gaps` bytes in a plain file are read too, to save requests.
  Gatherer(Catalog& catalog, const std::vector<uint64_t>& slots, uint64_t read_gaps = 0);

  // Does what needs no waiting, and returns Pending() if more is left. It fails only when
  // cancelled, and must then be dropped. Every other error becomes a Loss.
  Status Step(const Cancelled& cancelled);
  const OperationRef& awaited() const { return awaited_; }
  Gathered TakeResult() { return std::move(out_); }

 private:
  // The slots [begin, end), which lie in one file.
  struct Part {
    size_t file, begin, end;
    Catalog::OpeningRef opening;
    Status failure = {};
  };

  // The slots [begin, end) of a part, which one read covers.
  struct Run {
    size_t part, begin, end;
    RangeReadRef rest = nullptr;  // The read in flight for the bytes that were not cached.
  };

  // The runs [begin, end) of a compressed part that one decoder reads in order, because no restart
  // point lies in the gaps between them.
  struct RunGroup {
    size_t begin, end;
    std::unique_ptr<CompressedReader> reader;  // Null once it is done.
  };

  void SortRows(const std::vector<uint64_t>& slots);
  Part PartFrom(size_t begin);
  Status PlanRuns(const Cancelled& cancelled);
  void AddToRuns(size_t part, size_t i, uint64_t longest, uint64_t widest_gap);
  Status PlanGroups(Part& part, size_t first_run, const Cancelled& cancelled);
  Status ReadCached(const Cancelled& cancelled);
  Status DecompressGroups(const Cancelled& cancelled);
  Status Decompress(RunGroup& group, const Cancelled& cancelled);
  bool Accept(const Run& run, size_t i, const char* record);
  Status Check(size_t run, const Cancelled& cancelled);
  Status ReportPlainDamage(Part& part, size_t i, const Cancelled& cancelled);
  Status ReportCompressedDamage(Part& part, size_t i, const char* bytes,
                                const Cancelled& cancelled);
  void ReportChangedRecord(const Part& part, size_t i, const char* bytes);
  void AddLoss(const Part& part, size_t i, const std::string& cause,
               std::optional<uint64_t> damage_begin = std::nullopt);
  bool RestartIfStale();
  void AddFileFailures();

  uint64_t Size(size_t i) const { return extents_[i].end - extents_[i].begin; }
  bool IsWorthReading(const Part& part, size_t i) const;
  Compression CompressionOf(const Part& part) const {
    return catalog_.manifest().summary(part.file).compression;
  }

  Catalog& catalog_;
  const uint64_t read_gaps_;
  // The slots in ascending order, with the caller's row and the byte range of each.
  std::vector<size_t> rows_;
  std::vector<uint64_t> slots_;
  std::vector<Extent> extents_;
  std::vector<Part> parts_;
  std::vector<Run> runs_;
  std::vector<ReadRequest> requests_;  // One for each run.
  std::vector<RunGroup> groups_;
  size_t first_group_ = 0;                 // All before it are done.
  std::vector<OperationRef> piece_loads_;  // Of indexes, until the slots are located.
  bool is_reading_ = false;
  OperationRef awaited_;
  Gathered out_;
};

// Runs a Gatherer to its end, and blocks meanwhile.
Status Gather(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
              Gathered* gathered);

}  // namespace dataops

#endif  // CC_CORE_INDEX_GATHER_H_
