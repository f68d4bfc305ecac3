// Divides a source's records into blocks, and keeps each block's number of rows. That is all that a
// source of rows needs for its length and its order, and it is a thousandth the size of the counts.
// Python makes a layout with LayoutBuilder, and LoadPlan reads it. States digest it, so its format
// has a version, and version 1 never changes.
//
// A block of `pack` has about 512 rows. Under "concatenate", the steps that do not fill its last
// row go to the next block, so two blocks may share records. A block of `sliding_windows` is a
// thousandth of the data, within 32 KiB and 2 MiB, or else one record.
#ifndef CC_CORE_ROWS_ROW_LAYOUT_H_
#define CC_CORE_ROWS_ROW_LAYOUT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "cc/core/rows/block_rows.h"

namespace dataops::rows {

struct RecordBlock {
  uint64_t first_record = 0;  // Among the source's records, in file order.
  uint32_t records = 0;
  uint32_t skip = 0;  // The steps of its first record that earlier blocks have.
  uint32_t rows = 0;
  uint32_t check = 0;  // CheckOf its records' counts.

  uint64_t end_record() const { return first_record + records; }
};

inline uint32_t CheckOf(const StepCounts& counts) { return DigestOf(counts) >> 32; }

struct RowLayout {
  // Fails unless it fits a source with so many records in so many files.
  static Status Parse(std::string_view bytes, uint64_t records, uint64_t files, RowLayout* layout);
  std::string Serialize() const;

  std::vector<uint64_t> digests;    // Of the counts of each file that has records of the source.
  std::vector<RecordBlock> blocks;  // Each has rows.
};

// What `summary()` reports.
struct LayoutTotals {
  uint64_t rows = 0, steps = 0, padding = 0, lost = 0, damaged = 0, mismatched = 0;
  // By their numbers in the source.
  std::optional<uint64_t> first_damaged, first_mismatched, first_too_long;
};

// Takes the counts of a source's records in order, and holds only one block's. The spec must
// outlive it. Throws std::bad_alloc.
class LayoutBuilder {
 public:
  LayoutBuilder(const RowSpec& spec, uint64_t source_bytes);

  // `bytes` is the average size of a record in its file.
  void Add(uint32_t count, uint64_t bytes);
  std::vector<RecordBlock> Finish();
  const LayoutTotals& totals() const { return totals_; }

 private:
  // Of the windows of one record.
  struct Coverage {
    uint64_t steps = 0, padding = 0;
  };

  void Tally(uint32_t count, uint64_t size);
  Coverage CoverageOf(uint32_t count) const;
  bool IsFullBefore(uint64_t size) const;
  void EndBlock(bool is_last);
  void CarryOver(RecordBlock* block);

  const RowSpec& spec_;
  const uint64_t block_steps_;
  const uint64_t window_block_bytes_;
  std::vector<RecordBlock> blocks_;
  LayoutTotals totals_;
  std::unordered_map<uint32_t, Coverage> coverages_;
  // The block that is open.
  uint64_t first_record_ = 0;
  StepCounts counts_;
  uint32_t skip_ = 0;
  uint64_t size_ = 0;  // Its steps, or its windows.
  uint64_t bytes_ = 0;
};

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_ROW_LAYOUT_H_
