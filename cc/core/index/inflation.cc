#include "cc/core/index/inflation.h"

#include <utility>

namespace dataops {

Status Inflation::Read(const Cancelled& cancelled, ReadRequest* request) {
  do {
    DATAOPS_RETURN_IF_ERROR(Position(cancelled, request));
    cursor_->FetchAhead(*index_, goal_);
    const Status status = cursor_->Read(*index_, cancelled, request);
    if (status.pending()) {
      awaited_ = cursor_->awaited();
      cursor_->FetchAhead(*index_, goal_);
    }
    DATAOPS_RETURN_IF_ERROR(status);
  } while (request->read < request->size &&
           !Leads(index_->points().AtOrBefore(request->offset).point));
  return {};
}

// Whether the cursor is a better start than `point`.
bool Inflation::Leads(const RestartPoint& point) const {
  if (!cursor_) return false;
  if (cursor_->origin() >= point.stream_offset) return true;
  // In a damaged file, a fault may lie right before the point.
  return cursor_->fault().empty() &&
         cursor_->end() >= point.stream_offset + (index_->header().summary.damaged > 0);
}

Status Inflation::Position(const Cancelled& cancelled, ReadRequest* request) {
  const uint64_t offset = request->offset;
  for (;;) {
    if (point_read_) {
      if (IsInFlight(awaited_ = point_read_)) return Pending();
      if (point_read_->status().ok()) {
        cursor_->Start(std::exchange(point_read_, nullptr)->point,
                       index_->header().summary.compression, catalog_.max_record_bytes());
        return {};
      }
      if (IsTransient(point_read_->status()) || ++index_replacements_ > Catalog::kMostReplacements)
        return point_read_->status();
      DATAOPS_RETURN_IF_ERROR(catalog_.ReplaceIndex(file_, cancelled, &index_));
      point_read_ = nullptr;
      cursor_ = nullptr;
    }
    if (!cursor_) {
      cursor_ = catalog_.cursors().Take(
          file_, index_->points().AtOrBefore(offset).point.stream_offset, offset);
    }
    DATAOPS_RETURN_IF_ERROR(
        catalog_.GainPoints(file_, cursor_ ? cursor_->end() : 0, offset, cancelled, &index_));
    const PointTable::Entry& entry = index_->points().AtOrBefore(offset);
    if (Leads(entry.point)) return {};
    request->read = 0;
    StartFrom(entry);
  }
}

void Inflation::StartFrom(const PointTable::Entry& entry) {
  cursor_ = std::make_unique<StreamCursor>(opened_, catalog_.latency(), entry.point);
  cursor_->FetchAhead(*index_, goal_);
  point_read_ = std::make_shared<PointRead>();
  const auto read = [index = index_, &entry, &point = point_read_->point] {
    return index->ReadPoint(entry, &point);
  };
  entry.window_bytes == 0 ? point_read_->Finish(read()) : RunAsync(point_read_, read);
}

void Inflation::Finish() {
  if (!cursor_ || goal_ >= index_->header().summary.stream_bytes) return;
  const uint64_t span = index_->PointAfter(goal_).stream_offset -
                        index_->points().AtOrBefore(goal_).point.stream_offset;
  catalog_.cursors().Keep(file_, std::move(cursor_), /*is_precious=*/span > kFarToInflate / 4);
}

}  // namespace dataops
