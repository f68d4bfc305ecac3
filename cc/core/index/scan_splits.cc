#include "cc/core/index/scan_splits.h"

#include "cc/core/index/stream_cursor.h"

namespace dataops {

ScanSplitsRef FindScanSplits(const IndexStore& store, const File& file,
                             const FileSummary& summary) {
  constexpr uint64_t kShortestSplit = 2
                                      << 20;  // Two splits both decompress the block between them.
  IndexRef index;
  if (summary.stream_bytes < 2 * kShortestSplit || summary.damaged > 0 ||
      !store.Load(file, summary, &index).ok() || !index ||
      index->header().summary.ToRow() != summary.ToRow()) {
    return nullptr;
  }
  const auto splits = std::make_shared<ScanSplits>();
  std::vector<ScanSplits::Split>& list = splits->list = {{0, {}}};
  for (const PointTable::Entry& entry : index->points().entries()) {
    if (entry.point.stream_offset < list.back().begin + kShortestSplit) continue;
    Extent first;
    if (entry.first_slot >= summary.slots || !index->Locate(&entry.first_slot, 1, &first).ok() ||
        first.begin < entry.point.stream_offset) {
      return nullptr;
    }
    list.push_back({first.begin, entry.point});
  }
  if (list.size() == 1 || summary.stream_bytes / list.size() > kLongSeekBytes) return nullptr;
  list.push_back({summary.stream_bytes, index->PointAfter(summary.stream_bytes)});
  splits->with_window = [index](const RestartPoint& bare) {
    const auto point = std::make_shared<RestartPoint>();
    const PointTable::Entry& entry = index->points().AtOrBefore(bare.stream_offset);
    return index->ReadPoint(entry, point.get()).ok() ? point : nullptr;
  };
  return splits;
}

}  // namespace dataops
