// The part of Gatherer that finds out why a record could not be read.
#include <algorithm>

#include "cc/core/format/scanner.h"
#include "cc/core/index/gather.h"

namespace dataops {

namespace {

bool HasOnlyABadPayload(const char* record, uint64_t size) {
  return PayloadLength(record) == size - kFramingBytes && HeaderIsIntact(record) &&
         PayloadChecksum(record) != StoredChecksum(record);
}

std::string WhyNotIntact(const char* record, uint64_t size) {
  if (!HeaderIsIntact(record)) return kBadHeader;
  if (PayloadLength(record) != size - kFramingBytes) return "another record has taken its place";
  return BadPayload(PayloadChecksum(record), StoredChecksum(record));
}

}  // namespace

// For a record of a compressed file that was intact when it was indexed.
void Gatherer::ReportChangedRecord(const Part& part, size_t i, const char* bytes) {
  AddLoss(part, i, WhyNotIntact(bytes, Size(i)));
}

// The Scanner knows the causes. Damage is rare, so this may block.
Status Gatherer::ReportPlainDamage(Part& part, size_t i, const Cancelled& cancelled) {
  const FileRef& file = part.opening->file;
  const uint64_t begin = extents_[i].begin;
  const auto read = [&file](auto... arguments) { return file->Read(arguments...); };
  Scanner scanner(file, read, Compression::kNone, {catalog_.max_record_bytes()},
                  {begin, begin + 1});
  Chunk chunk;
  while (part.failure.ok() && chunk.slots() == 0 && !scanner.done()) {
    if (cancelled()) return CancelledError();
    part.failure = scanner.Next(&chunk);
  }
  if (!part.failure.ok()) return {};
  if (!chunk.damage) {
    part.failure = Error(Code::kFailedPrecondition, file->path(),
                         ": the file has changed since it was indexed: record ", slots_[i],
                         " at byte ", begin, " is another one now");
  } else if (chunk.damage->is_other_format) {
    part.failure = DamageError(file->path(), Compression::kNone, 0, *chunk.damage);
  } else {
    AddLoss(part, i, chunk.damage->cause);
  }
  return {};
}

// `bytes` are those of the slot, or null if they were not read.
Status Gatherer::ReportCompressedDamage(Part& part, size_t i, const char* bytes,
                                        const Cancelled& cancelled) {
  // The one cause that a second scan may miss, since its blocks end elsewhere.
  std::string cause = "it repeats an earlier record, in a corrupt part of the stream";
  if (!extents_[i].damaged) {
    cause = TooLong(Size(i) - kFramingBytes, catalog_.max_record_bytes());
  } else if (bytes != nullptr && HasOnlyABadPayload(bytes, Size(i))) {
    cause = BadPayload(PayloadChecksum(bytes), StoredChecksum(bytes));
  } else if (part.failure.ok()) {
    part.failure = catalog_.damage_causes().Find(catalog_, part.file, part.opening->file,
                                                 extents_[i].begin, cancelled, &cause);
  }
  if (part.failure.ok()) AddLoss(part, i, cause);
  return part.failure.code() == Code::kCancelled ? part.failure : Status();
}

void Gatherer::AddLoss(const Part& part, size_t i, const std::string& cause,
                       std::optional<uint64_t> damage_begin) {
  const Damage damage{extents_[i].begin, extents_[i].end, cause};
  out_.losses.push_back(
      {rows_[i], part.file, damage_begin.value_or(damage.begin),
       DamageError(part.opening->file->path(), CompressionOf(part), slots_[i], damage)});
}

void Gatherer::AddFileFailures() {
  for (const Part& part : parts_) {
    if (part.failure.ok()) continue;
    size_t first_row = rows_.size();
    for (size_t i = part.begin; i < part.end; ++i) {
      if (!out_.batch.records[rows_[i]].data()) first_row = std::min(first_row, rows_[i]);
    }
    out_.losses.push_back({first_row, part.file, std::nullopt, part.failure});
  }
  std::stable_sort(out_.losses.begin(), out_.losses.end(),
                   [](const Loss& a, const Loss& b) { return a.row < b.row; });
}

}  // namespace dataops
