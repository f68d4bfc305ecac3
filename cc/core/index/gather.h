// Reads chosen records of files through their indexes.
#ifndef CC_CORE_INDEX_GATHER_H_
#define CC_CORE_INDEX_GATHER_H_

#include <cstdint>
#include <vector>

#include "cc/core/format/record_batch.h"
#include "cc/core/index/catalog.h"
#include "cc/core/index/inflation.h"

namespace dataops {

// Why rows of a batch have no record.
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
// A compressed file is inflated from the nearest restart point or idle cursor of the catalog.
// For one thread at a time.
class Gatherer {
 public:
  // Gaps of up to `read_gaps` bytes in a plain file are read too, to save requests.
  Gatherer(Catalog& catalog, const std::vector<uint64_t>& slots, uint64_t read_gaps = 0);

  // Does what needs no waiting, and returns Pending() if that was not all. It fails only when
  // cancelled, and must then be dropped; all else is a Loss.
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
    RangeReadRef rest = nullptr;  // For what was not cached.
  };

  // The runs [begin, end) of a compressed part, with no restart point in the gaps between them.
  struct Leg {
    size_t begin, end;
    std::unique_ptr<Inflation> inflation;  // Null once it is done.
  };

  void SortRows(const std::vector<uint64_t>& slots);
  Part PartFrom(size_t begin);
  Status PlanRuns(const Cancelled& cancelled);
  void AddToRuns(size_t part, size_t i, uint64_t longest, uint64_t widest_gap);
  Status PlanLegs(Part& part, size_t first_run, const Cancelled& cancelled);
  Status ReadCached(const Cancelled& cancelled);
  Status InflateLegs(const Cancelled& cancelled);
  Status Inflate(Leg& leg, const Cancelled& cancelled);
  bool Accept(const Run& run, size_t i, const char* record);
  Status Check(size_t run, const Cancelled& cancelled);
  Status Lose(Part& part, size_t i, const Cancelled& cancelled);
  Status LoseCompressed(Part& part, size_t i, const char* bytes, const Cancelled& cancelled);
  void Report(const Part& part, size_t i, const std::string& cause,
              std::optional<uint64_t> damage_begin = std::nullopt);
  void Conclude();

  uint64_t Size(size_t i) const { return extents_[i].end - extents_[i].begin; }
  bool IsWorthReading(const Part& part, size_t i) const;
  Compression CompressionOf(const Part& part) const {
    return catalog_.manifest().summary(part.file).compression;
  }

  Catalog& catalog_;
  const uint64_t read_gaps_;
  // It works on the slots in ascending order; `rows_` leads back to the caller's.
  std::vector<size_t> rows_;
  std::vector<uint64_t> slots_;
  std::vector<Extent> extents_;
  std::vector<Part> parts_;
  std::vector<Run> runs_;
  std::vector<ReadRequest> requests_;  // One for each run.
  std::vector<Leg> legs_;
  size_t first_leg_ = 0;  // That is not done.
  bool is_reading_ = false;
  OperationRef awaited_;
  Gathered out_;
};

// The same, for a caller that has nothing else to do.
Status Gather(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
              Gathered* gathered);

}  // namespace dataops

#endif  // CC_CORE_INDEX_GATHER_H_
