#include "cc/core/index/gather.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cc/core/base/stats.h"
#include "cc/core/format/framing.h"

namespace dataops {

namespace {

// Reads and checksums alternate, so that these are taken while the bytes are still in the cache.
constexpr uint64_t kRoundBytes = 256 << 10;

bool IsIntact(const char* record, uint64_t size) {
  return PayloadLength(record) == size - kFramingBytes && HeaderIsIntact(record) &&
         PayloadChecksum(record) == StoredChecksum(record);
}

}  // namespace

Gatherer::Gatherer(Catalog& catalog, const std::vector<uint64_t>& slots, uint64_t read_gaps)
    : catalog_(catalog),
      read_gaps_(read_gaps),
      rows_(slots.size()),
      slots_(slots.size()),
      extents_(slots.size()) {
  SortRows(slots);
  for (size_t i = 0; i < rows_.size(); ++i) slots_[i] = slots[rows_[i]];
  for (size_t begin = 0; begin < rows_.size(); begin = parts_.back().end)
    parts_.push_back(PartFrom(begin));
  out_.batch.records.resize(rows_.size());
}

// A bucket sort: shuffled slots are spread evenly, so each bucket holds about one.
void Gatherer::SortRows(const std::vector<uint64_t>& slots) {
  std::iota(rows_.begin(), rows_.end(), 0);
  if (std::is_sorted(slots.begin(), slots.end())) return;
  int shift = 0;
  while ((catalog_.manifest().slots() >> shift) > 2 * slots.size()) ++shift;
  std::vector<size_t> next(2 * slots.size() + 2);
  for (const uint64_t slot : slots) ++next[(slot >> shift) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (size_t row = 0; row < slots.size(); ++row) rows_[next[slots[row] >> shift]++] = row;
  size_t begin = 0;
  for (const size_t end : next) {
    if (end > begin + 1) {
      std::sort(rows_.begin() + begin, rows_.begin() + end,
                [&](size_t a, size_t b) { return slots[a] < slots[b]; });
    }
    begin = end;
  }
}

// The slots from `begin` on that lie in one file. They are renumbered from that file's start.
Gatherer::Part Gatherer::PartFrom(size_t begin) {
  const Manifest& manifest = catalog_.manifest();
  const size_t file = manifest.FileOf(slots_[begin]);
  Part part{file, begin, begin, catalog_.Open(file)};
  const uint64_t first = manifest.first_slot(file), limit = manifest.first_slot(file + 1);
  for (; part.end < slots_.size() && slots_[part.end] < limit; ++part.end)
    slots_[part.end] -= first;
  return part;
}

// The last read to start tends to end last, so waiting for that one takes the fewest steps.
Status Gatherer::Step(const Cancelled& cancelled) {
  if (!is_reading_) {
    for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
      if (IsInFlight(awaited_ = part->opening)) return Pending();
    }
    if (piece_loads_.empty()) {
      for (const Part& part : parts_)
        catalog_.PrefetchPieces(part.file, &slots_[part.begin], part.end - part.begin,
                                &piece_loads_);
    }
    for (auto load = piece_loads_.rbegin(); load != piece_loads_.rend(); ++load) {
      if (IsInFlight(awaited_ = *load)) return Pending();
    }
    is_reading_ = true;
    DATAOPS_RETURN_IF_ERROR(PlanRuns(cancelled));
    piece_loads_.clear();
    DATAOPS_RETURN_IF_ERROR(ReadCached(cancelled));
  }
  DATAOPS_RETURN_IF_ERROR(DecompressGroups(cancelled));
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) {
    if (run->rest && IsInFlight(awaited_ = run->rest)) return Pending();
  }
  awaited_ = nullptr;
  for (size_t run = 0; run < runs_.size(); ++run) {
    if (runs_[run].rest)
      DATAOPS_RETURN_IF_ERROR(cancelled() ? CancelledError() : Check(run, cancelled));
  }
  if (RestartIfStale()) return Step(cancelled);
  AddFileFailures();
  return {};
}

// The handle of an earlier epoch fails once the object has been uploaded again. A new one shows
// whether its bytes have changed.
bool Gatherer::RestartIfStale() {
  const auto is_stale = [](const Part& part) {
    return part.failure.code() == Code::kFailedPrecondition && part.opening->is_inherited;
  };
  if (std::none_of(parts_.begin(), parts_.end(), is_stale)) return false;
  groups_.clear(), runs_.clear(), requests_.clear();
  for (Part& part : parts_) {
    if (is_stale(part) && catalog_.Open(part.file) == part.opening) catalog_.Close(part.file);
    part = {part.file, part.begin, part.end, catalog_.Open(part.file)};
  }
  first_group_ = 0;
  is_reading_ = false;
  out_ = {};
  out_.batch.records.resize(rows_.size());
  return true;
}

// In a compressed file, a damaged record is on the way anyhow, and its bytes tell the cause.
bool Gatherer::IsWorthReading(const Part& part, size_t i) const {
  if (Size(i) < kFramingBytes || Size(i) - kFramingBytes > catalog_.max_record_bytes())
    return false;
  return !extents_[i].damaged ||
         (CompressionOf(part) != Compression::kNone && Size(i) <= kLongestRereadRecord);
}

Status Gatherer::PlanRuns(const Cancelled& cancelled) {
  // Reading this much more costs less than another call, or than another wait.
  constexpr uint64_t kWidestGap = 2 << 10, kWidestSlowGap = 16 << 10;
  constexpr uint64_t kPage = 4096;  // A mount splits a read that touches more pages than it likes.
  const bool slow = catalog_.latency()->slow();
  for (size_t p = 0; p < parts_.size(); ++p) {
    Part& part = parts_[p];
    part.failure = part.opening->status();
    if (part.failure.ok()) {
      part.failure = catalog_.Locate(part.file, &slots_[part.begin], part.end - part.begin,
                                     cancelled, &extents_[part.begin]);
    }
    if (part.failure.code() == Code::kCancelled) return part.failure;
    if (!part.failure.ok()) continue;
    const bool plain = CompressionOf(part) == Compression::kNone;
    const uint64_t longest =
        plain && slow ? part.opening->file->info().request_bytes - kPage : kRoundBytes;
    const uint64_t widest_gap =
        !plain ? 0 : std::max(read_gaps_, slow ? kWidestSlowGap : kWidestGap);
    const size_t first_run = runs_.size();
    for (size_t i = part.begin; i < part.end; ++i) {
      if (IsWorthReading(part, i)) {
        AddToRuns(p, i, longest, widest_gap);
      } else {
        DATAOPS_RETURN_IF_ERROR(plain ? ReportPlainDamage(part, i, cancelled)
                                      : ReportCompressedDamage(part, i, nullptr, cancelled));
      }
    }
    if (!plain && part.failure.ok()) part.failure = PlanGroups(part, first_run, cancelled);
    if (part.failure.code() == Code::kCancelled) return part.failure;
  }
  uint64_t bytes = 0;
  for (const ReadRequest& request : requests_) bytes += request.size;
  char* out = out_.batch.blocks.emplace_back(std::make_shared<Block>(bytes))->data();
  for (ReadRequest& request : requests_) request.out = std::exchange(out, out + request.size);
  return {};
}

inline void Gatherer::AddToRuns(size_t part, size_t i, uint64_t longest, uint64_t widest_gap) {
  const Extent& extent = extents_[i];
  // A stream may break off in a damaged range, so that is a run of its own.
  const bool joins =
      !runs_.empty() && runs_.back().part == part && runs_.back().end == i &&
      (slots_[i] == slots_[i - 1] ||
       (extent.begin >= extents_[i - 1].end && extent.begin - extents_[i - 1].end <= widest_gap &&
        extent.end - requests_.back().offset <= longest && !extent.damaged &&
        !extents_[i - 1].damaged));
  if (!joins) {
    runs_.push_back({part, i, i});
    requests_.push_back({extent.begin});
  }
  ++runs_.back().end;
  requests_.back().size = extent.end - requests_.back().offset;
}

Status Gatherer::PlanGroups(Part& part, size_t first_run, const Cancelled& cancelled) {
  IndexRef index;
  DATAOPS_RETURN_IF_ERROR(catalog_.IndexOf(part.file, cancelled, &index));
  const auto end_of = [&](size_t run) { return requests_[run].offset + requests_[run].size; };
  for (size_t begin = first_run, end = begin + 1; begin < runs_.size(); ++end) {
    if (end < runs_.size()) {
      if (requests_[end].offset < end_of(end - 1)) return InvalidIndex();
      if (index->points().AtOrBefore(requests_[end].offset).point.stream_offset <= end_of(end - 1))
        continue;
    }
    groups_.push_back({std::exchange(begin, end), end,
                       std::make_unique<CompressedReader>(catalog_, part.file, part.opening->file,
                                                          index, end_of(end - 1))});
  }
  return {};
}

Status Gatherer::ReadCached(const Cancelled& cancelled) {
  for (size_t run = 0; run < runs_.size();) {
    if (cancelled()) return CancelledError();
    const size_t part = runs_[run].part;
    if (CompressionOf(parts_[part]) != Compression::kNone) {
      ++run;
      continue;
    }
    const FileRef& file = parts_[part].opening->file;
    size_t end = run + 1;
    while (end < runs_.size() && runs_[end].part == part &&
           requests_[end].out - requests_[run].out + requests_[end].size <= kRoundBytes) {
      ++end;
    }
    // Asking for cached bytes makes a disk start to read them, which helps scattered reads but
    // breaks up a sequential one.
    if (end - run > 1 || !catalog_.latency()->slow())
      file->ReadCached(&requests_[run], end - run, *catalog_.latency());
    for (; run < end; ++run) {
      if (requests_[run].read < requests_[run].size) {
        runs_[run].rest =
            StartRead(file, catalog_.latency(), requests_[run], out_.batch.blocks.back());
      } else {
        DATAOPS_RETURN_IF_ERROR(Check(run, cancelled));
      }
    }
  }
  return {};
}

Status Gatherer::DecompressGroups(const Cancelled& cancelled) {
  constexpr size_t kMostWaiting = 16;
  size_t waiting = 0;
  for (size_t i = first_group_; i < groups_.size() && waiting < kMostWaiting; ++i) {
    RunGroup& group = groups_[i];
    if (!group.reader) continue;
    Part& part = parts_[runs_[group.end - 1].part];
    const Status status = part.failure.ok() ? Decompress(group, cancelled) : part.failure;
    if (status.code() == Code::kCancelled) return status;
    if (status.pending()) {
      if (waiting++ == 0) awaited_ = groups_[first_group_ = i].reader->awaited();
      continue;
    }
    if (status.ok()) {
      group.reader->Finish();
    } else if (part.failure.ok()) {
      part.failure = status;
      catalog_.Close(part.file);
    }
    group.reader = nullptr;
  }
  return waiting > 0 ? Pending() : Status();
}

Status Gatherer::Decompress(RunGroup& group, const Cancelled& cancelled) {
  while (group.begin < group.end) {
    Run& run = runs_[group.begin];
    ReadRequest& request = requests_[group.begin];
    Part& part = parts_[run.part];
    DATAOPS_RETURN_IF_ERROR(group.reader->Read(cancelled, &request));
    size_t i = run.begin;
    for (; i < run.end && extents_[i].end <= request.offset + request.read; ++i) {
      const char* const record = request.out + (extents_[i].begin - request.offset);
      if (extents_[i].damaged) {
        DATAOPS_RETURN_IF_ERROR(ReportCompressedDamage(part, i, record, cancelled));
      } else if (!Accept(run, i, record)) {
        ReportChangedRecord(part, i, record);
      }
    }
    // A fault costs the records up to the next restart point, and counts as one damaged range.
    const StreamCursor& cursor = group.reader->cursor();
    if (i == run.begin && extents_[i].damaged) {
      DATAOPS_RETURN_IF_ERROR(ReportCompressedDamage(part, i++, nullptr, cancelled));
    } else if (i == run.begin) {
      AddLoss(part, i++, cursor.fault(), cursor.end());
    }
    if ((run.begin = i) == run.end) {
      ++group.begin;
    } else {
      const uint64_t passed = extents_[i].begin - request.offset;
      request = {extents_[i].begin, request.size - passed, request.out + passed,
                 request.read - std::min(request.read, passed)};
    }
  }
  return {};
}

inline bool Gatherer::Accept(const Run& run, size_t i, const char* record) {
  std::vector<std::string_view>& records = out_.batch.records;
  if (i > run.begin && slots_[i] == slots_[i - 1])
    return (records[rows_[i]] = records[rows_[i - 1]]).data() != nullptr;
  if (!IsIntact(record, Size(i))) return false;
  TerminateInPlace(records[rows_[i]] = Payload(record));
  return true;
}

inline Status Gatherer::Check(size_t number, const Cancelled& cancelled) {
  const Run& run = runs_[number];
  const ReadRequest& request = requests_[number];
  Part& part = parts_[run.part];
  const uint64_t end = request.offset + request.read + (run.rest ? run.rest->read : 0);
  for (size_t i = run.begin; i < run.end; ++i) {
    const char* const record = request.out + (extents_[i].begin - request.offset);
    if (extents_[i].end <= end) {
      if (!Accept(run, i, record)) DATAOPS_RETURN_IF_ERROR(ReportPlainDamage(part, i, cancelled));
    } else if (run.rest->status().ok()) {
      AddLoss(part, i, kShrank);
    } else if (part.failure.ok()) {
      part.failure = run.rest->status();
      catalog_.Close(part.file);
    }
  }
  return {};
}

Status Gather(Catalog& catalog, const std::vector<uint64_t>& slots, const Cancelled& cancelled,
              Gathered* gathered) {
  Gatherer gatherer(catalog, slots);
  Status status;
  while ((status = gatherer.Step(cancelled)).pending()) {
    if (gatherer.awaited()->Await(cancelled).code() == Code::kCancelled &&
        IsInFlight(gatherer.awaited()))
      return CancelledError();
  }
  *gathered = gatherer.TakeResult();
  for (const Loss& loss : gathered->losses)
    Count(Stat::kDamagedRanges, loss.damage_begin.has_value());
  if (status.ok() && gathered->losses.empty()) Count(Stat::kRecords, slots.size());
  return status;
}

}  // namespace dataops
