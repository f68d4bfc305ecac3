#include "cc/core/index/division.h"

#include "cc/core/index/stream_cursor.h"

namespace dataops {

DivisionRef Divide(const IndexStore& store, const File& file, const FileSummary& summary) {
  constexpr uint64_t kShortestPiece = 2 << 20;  // Two pieces inflate the block between them.
  IndexRef index;
  if (summary.stream_bytes < 2 * kShortestPiece || summary.damaged > 0 ||
      !store.Load(file, summary, &index).ok() || !index ||
      index->header().summary.ToRow() != summary.ToRow()) {
    return nullptr;
  }
  const auto division = std::make_shared<Division>();
  std::vector<Division::Cut>& cuts = division->cuts = {{0, {}}};
  for (const PointTable::Entry& entry : index->points().entries()) {
    if (entry.point.stream_offset < cuts.back().begin + kShortestPiece) continue;
    Extent first;
    if (entry.first_slot >= summary.slots || !index->Locate(&entry.first_slot, 1, &first).ok() ||
        first.begin < entry.point.stream_offset) {
      return nullptr;
    }
    cuts.push_back({first.begin, entry.point});
  }
  if (cuts.size() == 1 || summary.stream_bytes / cuts.size() > kFarToInflate) return nullptr;
  cuts.push_back({summary.stream_bytes, index->PointAfter(summary.stream_bytes)});
  division->with_window = [index](const RestartPoint& bare) {
    const auto point = std::make_shared<RestartPoint>();
    const PointTable::Entry& entry = index->points().AtOrBefore(bare.stream_offset);
    return index->ReadPoint(entry, point.get()).ok() ? point : nullptr;
  };
  return division;
}

}  // namespace dataops
