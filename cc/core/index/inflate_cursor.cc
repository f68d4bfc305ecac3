#include "cc/core/index/inflate_cursor.h"

#include <algorithm>

namespace dataops {

Status InflateCursor::Read(uint64_t first, uint64_t count, const Cancelled& cancelled,
                           Gathered* gathered) {
  const std::string& path = catalog_.manifest().path(file_);
  RecordBatch& batch = gathered->batch;
  const auto lose = [&](size_t rows) {
    gathered->losses.push_back(*latest_loss_);
    gathered->losses.back().row = batch.records.size();
    batch.records.resize(batch.records.size() + rows);
  };
  batch.records.resize(slot_ - std::min(slot_, first));
  while (!gathered->losses.empty() && gathered->losses.back().row >= batch.records.size()) {
    gathered->losses.pop_back();
  }
  while (slot_ < first + count) {
    const bool wanted = slot_ >= first;
    const uint64_t goal = (wanted ? first + count : first) - slot_;
    if (const size_t ready = std::min<uint64_t>(goal, chunk_.records.size() - taken_)) {
      if (wanted) {
        batch.blocks.push_back(chunk_.block);
        const auto begin = chunk_.records.begin() + taken_;
        batch.records.insert(batch.records.end(), begin, begin + ready);
      }
      taken_ += ready;
      slot_ += ready;
    } else if (chunk_.damage) {
      const Compression compression = catalog_.manifest().summary(file_).compression;
      latest_loss_ = {0, file_, chunk_.damage->begin,
                      DamageError(path, compression, slot_++, *chunk_.damage)};
      if (chunk_.damage->is_foreign) latest_loss_->damage_begin.reset();
      chunk_.damage.reset();
      if (wanted) lose(1);
    } else if (!ended_) {
      if (cancelled()) return CancelledError();
      const Status status = Refill();
      if (status.pending()) return status;
      ended_ = scanner_ && scanner_->done();
      if (status.ok()) continue;
      const Loss failure{batch.records.size(), file_, std::nullopt, status};
      if (!ended_) {
        gathered->losses.push_back(failure);
        batch.records.resize(count);
        return {};
      }
      latest_loss_ = failure;
    } else {
      if (!latest_loss_) {
        latest_loss_ = {0, file_, std::nullopt,
                        Error(Code::kFailedPrecondition, path, ": the file has changed since it ",
                              "was indexed: it now ends after ", slot_, " records")};
      }
      if (wanted) lose(goal);
      slot_ += goal;
    }
  }
  return {};
}

Status InflateCursor::Refill() {
  if (!scanner_) {
    const FileSummary& summary = catalog_.manifest().summary(file_);
    ScanOptions options{catalog_.max_record_bytes()};
    // A window may hold thousands of small files, each with a block of its own.
    options.block_bytes = std::min<uint64_t>(summary.stream_bytes + 4096, options.block_bytes);
    if (!opening_) opening_ = catalog_.Open(file_);
    if (IsUnderWay(awaited_ = opening_)) return Pending();
    const Catalog::OpeningRef opened = std::exchange(opening_, nullptr);
    DATAOPS_RETURN_IF_ERROR(opened->status());
    feed_ = std::make_unique<Feed>(opened->file, catalog_.pace());
    const auto read = [&feed = *feed_](auto... arguments) { return feed.Read(arguments...); };
    scanner_.emplace(opened->file, read, summary.compression, options);
  }
  if (catalog_.pace()->slow()) {
    // One core inflates only so much, and a window reads several files at once.
    constexpr uint64_t kCursors = 8;
    uint64_t ahead = catalog_.pace()->bytes_ahead() / kCursors;
    feed_->FetchAhead(ahead, &ahead);
  }
  taken_ = 0;
  const Status status = scanner_->Next(&chunk_);
  awaited_ = feed_->awaited();
  return status;
}

}  // namespace dataops
