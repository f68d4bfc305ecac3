#include "cc/core/index/compressed_reader.h"

#include <utility>

namespace dataops {

Status CompressedReader::Read(const Cancelled& cancelled, ReadRequest* request) {
  do {
    DATAOPS_RETURN_IF_ERROR(Seek(cancelled, request));
    cursor_->FetchAhead(*index_, last_end_);
    const Status status = cursor_->Read(*index_, cancelled, request);
    if (status.pending()) {
      awaited_ = cursor_->awaited();
      cursor_->FetchAhead(*index_, last_end_);
    }
    DATAOPS_RETURN_IF_ERROR(status);
  } while (request->read < request->size &&
           !IsCursorCloserThan(index_->points().AtOrBefore(request->offset).point));
  return {};
}

bool CompressedReader::IsCursorCloserThan(const RestartPoint& point) const {
  if (!cursor_) return false;
  if (cursor_->origin() >= point.stream_offset) return true;
  // In a damaged file, a fault may lie right before the point.
  return cursor_->fault().empty() &&
         cursor_->end() >= point.stream_offset + (index_->header().summary.damaged > 0);
}

Status CompressedReader::Seek(const Cancelled& cancelled, ReadRequest* request) {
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
    DATAOPS_RETURN_IF_ERROR(catalog_.AddPointsIfNeeded(file_, cursor_ ? cursor_->end() : 0, offset,
                                                       cancelled, &index_));
    const PointTable::Entry& entry = index_->points().AtOrBefore(offset);
    if (IsCursorCloserThan(entry.point)) return {};
    request->read = 0;
    StartFrom(entry);
  }
}

void CompressedReader::StartFrom(const PointTable::Entry& entry) {
  cursor_ = std::make_unique<StreamCursor>(opened_, catalog_.latency(), entry.point);
  cursor_->FetchAhead(*index_, last_end_);
  point_read_ = std::make_shared<PointRead>();
  const auto read = [index = index_, &entry, &point = point_read_->point] {
    return index->ReadPoint(entry, &point);
  };
  entry.window_bytes == 0 ? point_read_->Finish(read()) : RunAsync(point_read_, read);
}

void CompressedReader::Finish() {
  if (!cursor_ || last_end_ >= index_->header().summary.stream_bytes) return;
  const uint64_t span = index_->PointAfter(last_end_).stream_offset -
                        index_->points().AtOrBefore(last_end_).point.stream_offset;
  catalog_.cursors().Keep(file_, std::move(cursor_),
                          /*is_far_from_points=*/span > kLongSeekBytes / 4);
}

}  // namespace dataops
