// A Window that holds whole blocks of a source of rows. RowPlanner makes it, and RowBuilder takes
// rows from it. Its *rows* here are those of its blocks, one block after the other, and not its
// records.
//
// The first batch that needs a block parses its records, for all later ones. That also counts their
// steps, and the layout's checksum confirms the counts. So loading reads no side file.
#ifndef CC_CORE_LOAD_ROW_WINDOW_H_
#define CC_CORE_LOAD_ROW_WINDOW_H_

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "cc/core/load/counted_steps.h"
#include "cc/core/load/window.h"
#include "cc/core/rows/row_writer.h"

namespace dataops {

class RowWindow : public Window {
 public:
  // Rows that were picked from anywhere, which are then one block.
  struct Picked {
    std::vector<uint64_t> numbers;  // Of the rows, in the source.
    std::vector<uint64_t> records;  // They ascend.
    rows::StepCounts counts;        // Of those.
    std::vector<rows::Piece> pieces;
    std::vector<uint64_t> ends;  // As for BlockRows.
    Status failure;              // If set, it has only the numbers.
  };

  // What RowBuilder gathers for a batch.
  struct Taken {
    std::vector<rows::RowPiece> pieces;
    std::vector<std::pair<const Window*, uint64_t>> records;  // For each piece, as for SlotOf.
    std::vector<Loss> losses;
    const Part* missing = nullptr;
  };

  // `blocks` ascend. The plan and `counted` must outlive the window.
  RowWindow(const LoadPlan& plan, size_t source, const std::vector<size_t>& blocks,
            CountedSteps& counted, RecordSizes& sizes);
  RowWindow(const LoadPlan& plan, size_t source, Picked picked, CountedSteps& counted,
            RecordSizes& sizes);

  uint64_t RowNumberOf(uint64_t row) const;  // In the source.
  // Thread-safe. Appends the row's pieces, and the losses that `taken` lacks so far. If a part that
  // it needs is not read yet, it returns Pending() and sets `missing`.
  Status Take(uint64_t row, const Cancelled& cancelled, rows::Row* made, Taken* taken);

 private:
  struct ParsedBlock {
    rows::RecordBlock stored;
    uint64_t first_number = 0;  // Of its rows, in the source.
    uint64_t first_record = 0;  // In the window.

    std::timed_mutex parsing;
    std::atomic<bool> is_parsed = false;
    std::optional<rows::StepTable> table;
    std::optional<rows::BlockRows> rows;
    rows::StepCounts counted;  // Empty if the table's counts are known to be these.
  };

  Status AwaitParts(const ParsedBlock& block, const Part** missing, const Loss** failure) const;
  Status Parse(ParsedBlock& block, const Cancelled& cancelled) const;
  const Loss& DamageAt(uint64_t record) const;

  const rows::RowSpec& spec_;
  const size_t source_index_;
  CountedSteps& counted_;
  std::deque<ParsedBlock> blocks_;
  std::vector<uint64_t> rows_before_ = {0};  // Each block.
  std::vector<uint64_t> picked_numbers_;
  const Status failure_;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_ROW_WINDOW_H_
