// Which steps each row of one block holds. A *block* is a run of neighbouring records, and its rows
// follow from their numbers of steps alone. LayoutBuilder asks how many rows that gives, and the
// Loader what is in them. Stored states depend on every detail.
//
// Example, with rows of 8 and records of 3, 10, 5 and 4 steps:
//
//   best fit      BBBBBBBB   AAACCCCC   BBDDDD..
//   concatenate   AAABBBBB   BBBBBCCC   CCDDDD..
//
// Best fit first cuts whole rows off what is too long. It then takes the rest from the longest to
// the shortest, and puts each into the fullest row that has room (best fit decreasing). If that
// leaves much room, it also tries filling each row with pairs, and keeps what needs fewer rows.
#ifndef CC_CORE_ROWS_BLOCK_ROWS_H_
#define CC_CORE_ROWS_BLOCK_ROWS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "cc/core/rows/row_spec.h"
#include "cc/core/rows/step_counts.h"

namespace dataops::rows {

// Some steps of a record's *sequence*, which is its steps and then `eos`. The row of a window is
// one piece, which begins at the step that its offsets count from.
struct Piece {
  uint32_t record = 0;  // Within the block.
  uint32_t begin = 0;
  uint32_t size = 0;
};

// The steps of the sequence that `pack` keeps of a record.
uint64_t KeptSteps(const RowSpec& spec, uint32_t count);
// How many rows best fit makes.
uint64_t CountBestFit(const RowSpec& spec, const StepCounts& counts);

// A record's windows are at the steps first, first + stride and so on.
struct Anchors {
  int64_t first = 0;
  int64_t count = 0;
};
Anchors AnchorsOf(const RowSpec& spec, uint32_t count);

// Immutable. Throws std::bad_alloc.
class BlockRows {
 public:
  // With kConcatenate, the rows begin `skip` steps into the first record, and are at most `rows`.
  BlockRows(const RowSpec& spec, const StepCounts& counts, uint64_t skip, uint64_t rows);
  // Packed rows that are given: row r has the pieces before ends[r].
  BlockRows(const RowSpec& spec, std::vector<Piece> pieces, std::vector<uint64_t> ends);

  uint64_t rows() const { return spec_.packs() || ends_.empty() ? ends_.size() : ends_.back(); }
  Status CheckRows(uint64_t expected) const;

  template <typename Visit>  // void(const Piece&)
  void VisitPieces(uint64_t row, Visit&& visit) const {
    const size_t index =
        spec_.packs() ? row : std::upper_bound(ends_.begin(), ends_.end(), row) - ends_.begin();
    const uint64_t before = index == 0 ? 0 : ends_[index - 1];
    if (spec_.packs()) {
      std::for_each(pieces_.begin() + before, pieces_.begin() + ends_[index], visit);
    } else {
      Piece piece = pieces_[index];
      piece.begin += (row - before) * spec_.stride;
      visit(piece);
    }
  }

 private:
  void FitBest(const StepCounts& counts);
  void Concatenate(const StepCounts& counts, uint64_t skip, uint64_t rows);

  const RowSpec& spec_;
  // For windows, these two have each record's first piece, and the rows up to its end.
  std::vector<Piece> pieces_;
  std::vector<uint64_t> ends_;
};

}  // namespace dataops::rows

#endif  // CC_CORE_ROWS_BLOCK_ROWS_H_
