#include "cc/core/transform/row_split.h"

#include <algorithm>

namespace dataops {
namespace {

bool InEarlierRow(const EntriesByRow::Entry& first, const EntriesByRow::Entry& second) {
  return first.row < second.row;
}

}  // namespace

RowRange RowsOfReplica(int64_t rows, int64_t replicas, int64_t replica) {
  // No product exceeds rows + replicas, which fits once it is unsigned.
  const uint64_t share = rows / replicas + (rows % replicas != 0);
  const auto start = [&](uint64_t index) {
    return static_cast<int64_t>(std::min<uint64_t>(index * share, rows));
  };
  return {start(replica), start(replica + 1)};
}

Status EntriesByRow::Reset(const int64_t* indices, int64_t entries, int64_t rank, int64_t rows) {
  entries_.clear();
  for (int64_t position = 0; position < entries; ++position) {
    const int64_t row = indices[position * rank];
    if (row < 0 || row >= rows) {
      return Error(Code::kInvalidArgument, "entry ", position, " of the sparse tensor is in row ",
                   row, ", but its shape has ", rows, " rows");
    }
    entries_.push_back({row, position});
  }
  if (!std::is_sorted(entries_.begin(), entries_.end(), InEarlierRow)) {
    std::stable_sort(entries_.begin(), entries_.end(), InEarlierRow);
  }
  return Status();
}

std::vector<EntriesByRow::Entry> EntriesByRow::In(RowRange range) const {
  const auto first_from = [&](int64_t row) {
    return std::lower_bound(entries_.begin(), entries_.end(), Entry{row, 0}, InEarlierRow);
  };
  return {first_from(range.begin), first_from(range.end)};
}

}  // namespace dataops
