// Reads chosen records of plain files through their indexes.
#ifndef CC_CORE_INDEX_GATHER_H_
#define CC_CORE_INDEX_GATHER_H_

#include <cstdint>
#include <vector>

#include "cc/core/format/record_batch.h"
#include "cc/core/index/catalog.h"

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
// It fails only when cancelled; all else is a Loss.
Status Gather(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
              Gathered* gathered);

}  // namespace dataops

#endif  // CC_CORE_INDEX_GATHER_H_
