#include "cc/core/load/inflate_cursor.h"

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
  *gathered = {};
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
      if (!status.ok()) latest_loss_ = {0, file_, std::nullopt, status};
      ended_ = !status.ok() || scanner_->done();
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
    FileRef file;
    DATAOPS_RETURN_IF_ERROR(catalog_.Open(file_, &file));
    scanner_.emplace(std::move(file), summary.compression, options);
  }
  taken_ = 0;
  return scanner_->Next(&chunk_);
}

}  // namespace dataops
