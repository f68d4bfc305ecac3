#include "cc/core/index/damage_causes.h"

#include <algorithm>
#include <limits>

#include "cc/core/format/scanner.h"
#include "cc/core/index/catalog.h"

namespace dataops {

Status DamageCauses::Find(Catalog& catalog, size_t file, const FileRef& opened, uint64_t begin,
                          const Cancelled& cancelled, std::string* cause) {
  std::unique_lock lock(mutex_, std::defer_lock);
  DATAOPS_RETURN_IF_ERROR(LockUnlessCancelled(lock, cancelled));
  Known& known = files_[file];
  const auto covers = [&](const auto& range) {
    return range.first <= begin && begin < range.second;
  };
  if (std::none_of(known.scanned.begin(), known.scanned.end(), covers))
    DATAOPS_RETURN_IF_ERROR(ScanAround(catalog, file, opened, begin, cancelled, &known));
  if (const auto found = known.causes.find(begin); found != known.causes.end())
    *cause = found->second;
  return {};
}

Status DamageCauses::ScanAround(Catalog& catalog, size_t file, const FileRef& opened,
                                uint64_t offset, const Cancelled& cancelled, Known* known) {
  // Each broken member is followed by a point, so the points alone could make tiny regions.
  constexpr uint64_t kShortestRegion = 1 << 20;
  const uint64_t region = offset - offset % kShortestRegion;
  uint64_t wanted_from = region, limit = std::numeric_limits<uint64_t>::max();
  for (const auto& [begin, end] : known->scanned) {
    if (end <= offset) wanted_from = std::max(wanted_from, end);
    if (begin > offset) limit = std::min(limit, begin);
  }
  ScanRange range;
  // A point at the very offset of some damage may lie after its cause.
  if (wanted_from > 0)
    DATAOPS_RETURN_IF_ERROR(catalog.FindPoint(file, 0, wanted_from - 1, cancelled, &range.from));
  const uint64_t first = range.from ? range.from->stream_offset + 1 : 0;
  IndexRef index;
  DATAOPS_RETURN_IF_ERROR(catalog.IndexOf(file, cancelled, &index));
  const FileSummary& summary = index->header().summary;
  if (range.from) {
    const uint64_t slot =
        std::min(index->points().AtOrBefore(first - 1).first_slot, summary.slots - 1);
    Extent extent;
    DATAOPS_RETURN_IF_ERROR(catalog.Locate(file, &slot, 1, cancelled, &extent));
    range.begin = std::max(extent.begin, first - 1);
  }
  range.limit = std::min(limit, index->PointAfter(region + kShortestRegion - 1).stream_offset + 1);

  const auto read = [&opened](auto... arguments) { return opened->Read(arguments...); };
  Scanner scanner(opened, read, summary.compression,
                  {catalog.max_record_bytes(), kShortestRegion / 4}, range);
  Chunk chunk;
  for (uint64_t seen = 0; seen < summary.damaged && !scanner.done();) {
    DATAOPS_RETURN_IF_ERROR(cancelled() ? CancelledError() : scanner.Next(&chunk));
    if (!chunk.damage || chunk.damage->begin < first) continue;
    ++seen;
    const uint64_t size = chunk.damage->end - chunk.damage->begin;
    // There may be millions of those.
    const bool is_reread = chunk.damage->is_one_record && size <= kLongestRereadRecord &&
                           size - kFramingBytes <= catalog.max_record_bytes();
    if (!is_reread) known->causes[chunk.damage->begin] = std::move(chunk.damage->cause);
  }
  known->scanned.emplace_back(first, range.limit);
  return {};
}

}  // namespace dataops
