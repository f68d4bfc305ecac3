// A source of `load` whose positions are rows of `pack` or `sliding_windows`, and its order under
// shuffle=True. LoadPlan has one beside the Selection of its records. Seeded orders depend on every
// detail.
//
// A row needs the whole of its block, so whole blocks are dealt to the shuffle's windows, and each
// is read once a pass. As in StripedOrder, a window gets one block of every *stripe*, and so has
// rows from all over the data. With 7 blocks, 3 windows and no rotation:
//
//   block    0  1  2 | 3  4  5 | 6
//   window   2  0  1 | 1  2  0 | 1
#ifndef CC_CORE_LOAD_ROW_SOURCE_H_
#define CC_CORE_LOAD_ROW_SOURCE_H_

#include <memory>
#include <string_view>
#include <vector>

#include "cc/core/load/mixture.h"
#include "cc/core/rows/row_layout.h"

namespace dataops {

// Immutable.
class RowSource {
 public:
  // The windows of one pass.
  struct Deal {
    std::vector<uint32_t> window_of;   // By block.
    std::vector<uint64_t> first_rows;  // Where each window begins in the pass, and the last ends.
  };

  // Whether a `selection` argument comes from dataops_records/_rows/loading.py.
  static bool AreDescribedBy(std::string_view description);
  // Makes the mixture of the sources' records, and a RowSource for each.
  static Status Create(const Manifest& manifest, std::string_view description,
                       uint64_t window_bytes, Mixture* mixture, std::vector<RowSource>* sources);

  const rows::RowSpec& spec() const { return *spec_; }
  const rows::RowLayout& layout() const { return layout_; }
  uint64_t size() const { return first_rows_.back(); }
  uint64_t first_row(size_t block) const { return first_rows_[block]; }  // Also past the last.
  size_t BlockOf(uint64_t row) const { return LastNotAbove(first_rows_, row); }

  uint64_t windows() const { return windows_; }
  Deal DealBlocks(uint64_t key) const;  // `key` stands for the seed and the pass.

 private:
  std::shared_ptr<const rows::RowSpec> spec_;
  rows::RowLayout layout_;
  std::vector<uint64_t> first_rows_ = {0};
  uint64_t windows_ = 1;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_ROW_SOURCE_H_
