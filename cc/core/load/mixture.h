// The sources that `load` draws on, and whose turn it is at each position. Plain files are one
// source. Seeded orders depend on every detail.
//
// A source counts its own *turns*, from the start of the first epoch. With n records, turn t is
// place t % n of its *pass* t / n, so that it goes through all records before it repeats any.
#ifndef CC_CORE_LOAD_MIXTURE_H_
#define CC_CORE_LOAD_MIXTURE_H_

#include <string_view>
#include <vector>

#include "cc/core/load/sample.h"
#include "cc/core/load/selection.h"

namespace dataops {

// The rows of a batch that one source fills, and its turn at each. Both ascend.
struct Turns {
  std::vector<uint64_t> rows;
  std::vector<uint64_t> turns;
};

// Immutable. The manifest must outlive it.
class Mixture {
 public:
  // `description` comes from dataops_records/_select/selection.py, or is empty for all records.
  static Status Create(const Manifest& manifest, std::string_view description, bool sorts,
                       Mixture* mixture);

  const std::vector<Selection>& sources() const { return sources_; }
  uint64_t records() const { return records_; }  // Of all sources, which is the length of an epoch.

  Range TurnsAt(Range positions, size_t source) const;
  // One for each source. The batch's rows are at `positions`.
  std::vector<Turns> Deal(const std::vector<Range>& positions) const;

 private:
  // The sources are halved again and again.
  Proportion FirstHalfOf(Range sources) const;
  void Deal(Range sources, uint64_t first_turn, std::vector<uint64_t> rows,
            std::vector<Turns>* dealt) const;

  std::vector<Selection> sources_;
  std::vector<uint64_t> weights_before_ = {0};
  uint64_t records_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_LOAD_MIXTURE_H_
