// The sources of a `load`, and which of them supplies the record at each position: the C++ side of
// `mix`. Without a mix there is one source. LoadPlan owns it. Seeded orders depend on every detail.
//
// Each source has a stream of its own, whose *source positions* count from the start of the first
// epoch. In a source of n records, source position p is offset p % n of *pass* p / n, so a source
// goes through all its records before it repeats any.
//
// Example, with the weights 3 and 1:
//
//   position          0  1  2  3  4  5  6  7
//   source            A  A  B  A  A  A  B  A
//   source position   0  1  0  2  3  4  1  5
#ifndef CC_CORE_LOAD_MIXTURE_H_
#define CC_CORE_LOAD_MIXTURE_H_

#include <string_view>
#include <vector>

#include "cc/core/load/sample.h"
#include "cc/core/load/selection.h"

namespace dataops {

// The rows of a batch that one source fills, and its source position at each. Both ascend.
struct SourceRows {
  std::vector<uint64_t> rows;
  std::vector<uint64_t> positions;
};

// Immutable. The manifest must outlive it.
class Mixture {
 public:
  // `description` comes from dataops_records/_select/selection.py, or is empty for all records.
  static Status Create(const Manifest& manifest, std::string_view description, bool sorts,
                       Mixture* mixture);

  const std::vector<Selection>& sources() const { return sources_; }
  uint64_t records() const { return records_; }  // Of all sources, which is the length of an epoch.
  uint64_t file_bytes() const { return file_bytes_; }  // Uncompressed, with each file once.

  // The source positions that `source` has among `positions`.
  Range SourcePositions(Range positions, size_t source) const;
  // Divides a batch whose rows are at `positions`. The result has an entry for each source.
  std::vector<SourceRows> Assign(const std::vector<Range>& positions) const;

 private:
  // The sources form a binary tree, and each node divides its positions between its two halves.
  Proportion FirstHalfOf(Range sources) const;
  void Assign(Range sources, uint64_t first_position, std::vector<uint64_t> rows,
              std::vector<SourceRows>* assigned) const;

  std::vector<Selection> sources_;
  std::vector<uint64_t> weights_before_ = {0};
  uint64_t records_ = 0;
  uint64_t file_bytes_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_MIXTURE_H_
