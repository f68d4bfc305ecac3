#include "cc/core/reader/record_reader.h"

#include <algorithm>
#include <utility>

#include "cc/core/base/limits.h"
#include "cc/core/base/stats.h"
#include "cc/core/index/scan_splits.h"

namespace dataops {
namespace {

constexpr uint64_t kMostFilesWithoutRecords = 100'000;
// A seek throws away what was read ahead, so short distances are read through.
constexpr uint64_t kShortestSeekBytes = 4 << 20;

ReadOptions ReadOptionsFor(const ReaderOptions& options) {
  constexpr size_t kBlockBytes = 1 << 20, kSmallestBlock = 256 << 10;
  const size_t shared = std::max(kSmallestBlock, kBlockBytes / options.cycle_length);
  return {options.compression,
          {options.index.max_record_bytes, options.block_bytes > 0 ? options.block_bytes : shared},
          /*shares_blocks=*/options.block_bytes == 0,
          options.cycle_length,
          kMaxThreads - 1};
}

}  // namespace

RecordReader::RecordReader(FileSystemRef files, ReaderOptions options)
    : files_(std::move(files)),
      options_(std::move(options)),
      read_ahead_(files_, ReadOptionsFor(options_)) {}

Status RecordReader::Read(const Caller& caller, size_t size, RecordBatch* batch) {
  const size_t before = batch->records.size();
  size_t done = before;
  const Status status = CatchOutOfMemory([&] { return Advance(caller, size, batch, &done); });
  Count(Stat::kRecords, done - before);
  return status;
}

Status RecordReader::Skip(const Caller& caller, size_t count, size_t* skipped) {
  *skipped = 0;
  return CatchOutOfMemory([&] { return Advance(caller, count, nullptr, skipped); });
}

// A null `batch` skips.
Status RecordReader::Advance(const Caller& caller, size_t count, RecordBatch* batch, size_t* done) {
  ++calls_;
  while (*done < count) {
    Source* source = cycle_index_ < cycle_.size() ? cycle_[cycle_index_].get() : nullptr;
    if (source == nullptr) DATAOPS_RETURN_IF_ERROR(FindCurrent(caller, &source));
    if (source == nullptr) break;
    const size_t ready = source->chunk.records.size() - source->taken;
    if (ready > 0) {
      const size_t taken = std::min({ready, count - *done, LeftBeforeSwitch(*source)});
      Take(*source, taken, batch);
      *done += taken;
    } else if (source->chunk.damage) {
      // As in TensorFlow, skipping does not mind a bad payload: nobody asked for that record.
      const bool unwanted =
          !batch && source->chunk.damage->is_one_record && !options_.policy.skips();
      const Status judged = PassDamage(*source);
      if (!unwanted) DATAOPS_RETURN_IF_ERROR(judged);
      *done += unwanted;
      cycle_index_ += unwanted && source->slots % options_.block_length == 0;
    } else {
      size_t sought = 0;
      if (!batch) DATAOPS_RETURN_IF_ERROR(Seek(*source, count - *done, caller.cancelled, &sought));
      if (sought == 0) DATAOPS_RETURN_IF_ERROR(Fetch(*source, caller.cancelled));
      *done += sought;
    }
  }
  return {};
}

// Gives null once every file has ended.
Status RecordReader::FindCurrent(const Caller& caller, Source** source) {
  for (;;) {
    if (cycle_index_ == cycle_.size()) {
      if (cycle_.size() < options_.cycle_length && !(names_ended_ && upcoming_.empty())) {
        cycle_.emplace_back();
      } else {
        cycle_index_ = 0;
      }
    }
    if (cycle_.empty()) return {};
    if (!cycle_[cycle_index_]) {
      DATAOPS_RETURN_IF_ERROR(AskForNames(caller));
      if (upcoming_.empty()) {
        cycle_.erase(cycle_.begin() + cycle_index_);
        continue;
      }
      SourceRef next = std::move(upcoming_.front());
      upcoming_.pop_front();
      if (!next->error.ok()) {
        --sources_;
        return next->error;
      }
      cycle_[cycle_index_] = std::move(next);
    }
    *source = cycle_[cycle_index_].get();
    return {};
  }
}

Status RecordReader::AskForNames(const Caller& caller) {
  constexpr size_t kMostAhead = 64;
  DATAOPS_RETURN_IF_ERROR(read_ahead_.CheckProcess());
  const size_t files_ahead = read_ahead_.files_ahead();
  const size_t ahead = std::min(options_.cycle_length, kMostAhead) + files_ahead;
  const size_t wanted = options_.cycle_length + files_ahead;
  while (!names_ended_ && (upcoming_.empty() || (options_.names_are_ready && sources_ < wanted &&
                                                 upcoming_.size() < ahead))) {
    if (caller.cancelled()) return CancelledError();
    auto source = std::make_unique<Source>();
    std::optional<FileName> name;
    source->error = caller.next_file(&name);
    if (source->error.code() == Code::kCancelled) return source->error;
    names_ended_ = source->error.ok() && !name;
    if (names_ended_) break;
    if (source->error.ok()) {
      source->name = std::move(*name);
      Open(*source, std::nullopt);
    }
    upcoming_.push_back(std::move(source));
    ++sources_;
  }
  return {};
}

size_t RecordReader::LeftBeforeSwitch(const Source& source) const {
  if (options_.cycle_length == 1) return SIZE_MAX;
  const size_t length = options_.block_length;
  return length == 1 ? 1 : length - source.slots % length;
}

void RecordReader::Take(Source& source, size_t count, RecordBatch* batch) {
  const bool switches = count == LeftBeforeSwitch(source);
  if (batch != nullptr) {
    if (source.held_in != calls_) batch->blocks.push_back(source.chunk.block);
    source.held_in = calls_;
    const auto first = source.chunk.records.begin() + source.taken;
    batch->records.insert(batch->records.end(), first, first + count);
  }
  source.taken += count;
  // With many files and large records, the used blocks would add up.
  if (source.taken == source.chunk.records.size()) source.chunk.block = nullptr;
  source.slots += count;
  files_without_records_ = 0;
  if (switches && ++cycle_index_ == options_.cycle_length) cycle_index_ = 0;
}

Status RecordReader::PassDamage(Source& source) {
  source.is_intact = false;
  const Damage damage = *std::exchange(source.chunk.damage, std::nullopt);
  const Status error = DamageError(PathOf(source), source.stream->compression(), source.slots++,
                                   damage, StartOf(source));
  return damage.is_other_format ? error
                                : options_.policy.Apply(PathOf(source), damage.begin, error);
}

Status RecordReader::Fetch(Source& source, const Cancelled& cancelled) {
  if (cancelled()) return CancelledError();
  DATAOPS_RETURN_IF_ERROR(read_ahead_.CheckProcess());
  if (source.may_seek) {
    // Any other error leaves the replay, which reports what is wrong with the file.
    if (SeekToCheckpoint(source, cancelled).code() == Code::kCancelled) return CancelledError();
    source.may_seek = false;
  }
  source.chunk.block = nullptr;
  Chunk chunk;
  const Status status = read_ahead_.Next(*source.stream, cancelled, &chunk);
  if (status.code() == Code::kCancelled) return status;
  if (!status.ok()) {
    if (!IsTransient(status) || ++source.failures >= options_.max_attempts ||
        read_ahead_.IsClosed(*source.stream))
      Close(source);
    return status;
  }
  if (chunk.slots() == 0) return End(source);
  source.failures = 0;
  source.file = source.stream->file();
  source.chunk = std::move(chunk);
  source.held_in = 0;
  source.taken = std::min<uint64_t>(source.to_replay, source.chunk.records.size());
  source.to_replay -= source.taken;
  if (source.to_replay > 0 && source.chunk.damage) {
    source.chunk.damage.reset();
    --source.to_replay;
  }
  return {};
}

// `source` is the current one, and has no more slots.
Status RecordReader::End(Source& source) {
  const FileList& list = *options_.list;
  // Samples can miss a change, and the length of the dataset has been promised.
  if (list.manifest && source.is_intact &&
      list.manifest->summary(source.name.number).damaged == 0 &&
      source.slots != list.SlotsToRead(source.name.number)) {
    const Status error =
        Error(Code::kFailedPrecondition, PathOf(source),
              ": the file has changed since it was indexed: it gave ", source.slots,
              " records instead of ", list.SlotsToRead(source.name.number));
    Close(source);
    return error;
  }
  Close(source);
  if (!options_.names_may_be_endless || ++files_without_records_ <= kMostFilesWithoutRecords)
    return {};
  files_without_records_ = 0;
  return Error(Code::kFailedPrecondition, kMostFilesWithoutRecords, " files in a row held no ",
               "record, and the dataset of file names may be endless");
}

// Skips what it can without reading, which may be nothing.
Status RecordReader::Seek(Source& source, size_t count, const Cancelled& cancelled,
                          size_t* skipped) {
  const FileList& list = *options_.list;
  const size_t file = source.name.number;
  if (!list.manifest || options_.cycle_length > 1) return {};
  const FileSummary& summary = list.manifest->summary(file);
  if (summary.damaged > 0 || source.slots >= list.SlotsToRead(file)) return {};
  const uint64_t left = list.SlotsToRead(file) - source.slots;
  const bool near =
      source.file && count < kShortestSeekBytes / (summary.stream_bytes / summary.slots);
  if (count < left && near) return {};

  DATAOPS_RETURN_IF_ERROR(read_ahead_.CheckProcess());
  if (!catalog_) catalog_.emplace(files_, list.manifest, options_.index);
  // If this fails, reading the file reports why.
  const Catalog::OpeningRef opening = catalog_->Open(file);
  if (const Status opened = opening->Await(cancelled); !opened.ok()) {
    return opened.code() == Code::kCancelled ? opened : Status();
  }
  if (count >= left) {
    Close(source);
    *skipped = left;
    return {};
  }
  const uint64_t slot = list.first_slots[file] + source.slots + count;
  Extent extent;
  DATAOPS_RETURN_IF_ERROR(catalog_->Locate(file, &slot, 1, cancelled, &extent));
  RestartPointRef from;
  if (summary.compression != Compression::kNone) {
    const uint64_t reached = source.to_replay > 0 ? 0 : source.chunk.end;
    DATAOPS_RETURN_IF_ERROR(catalog_->FindPoint(file, reached, extent.begin, cancelled, &from));
    if (!from) return {};
  }
  Reposition(source, extent.begin, std::move(from));
  source.file = opening->file;
  source.slots += count;
  *skipped = count;
  return {};
}

// A compressed file that has an index is resumed from a restart point, even if the dataset has no
// other use for indexes.
Status RecordReader::SeekToCheckpoint(Source& source, const Cancelled& cancelled) {
  const IndexStore store(files_, options_.index);
  std::optional<FileSummary> summary;
  if (options_.list->manifest) {
    summary = options_.list->manifest->summary(source.name.number);
  } else {
    FileRef file;
    DATAOPS_RETURN_IF_ERROR(files_->Open(PathOf(source), &file));
    DATAOPS_RETURN_IF_ERROR(store.Find(*file, LatencyEstimator(), /*whole=*/false, &summary));
  }
  const uint64_t offset = source.chunk.end;
  if (!summary || summary->damaged > 0 || offset > summary->stream_bytes) return {};
  const auto manifest = std::make_shared<Manifest>();
  const FileSummary::Row row = summary->ToRow();
  DATAOPS_RETURN_IF_ERROR(Manifest::Create({PathOf(source)}, row.data(), row.size(), &*manifest));
  RestartPointRef from;
  DATAOPS_RETURN_IF_ERROR(
      Catalog(files_, manifest, options_.index).FindPoint(0, 0, offset, cancelled, &from));
  if (from) Reposition(source, offset, std::move(from));
  return {};
}

void RecordReader::Reposition(Source& source, uint64_t offset, RestartPointRef from) {
  source.stream = read_ahead_.Reposition(source.stream, offset, std::move(from));
  source.chunk = {};
  source.chunk.end = offset;
  source.taken = source.to_replay = 0;
  source.may_seek = false;
}

// `source` is the current one. The cycle moves on.
void RecordReader::Close(Source& source) {
  read_ahead_.Remove(source.stream);
  cycle_[cycle_index_++] = nullptr;
  --sources_;
}

const std::string& RecordReader::PathOf(const Source& source) const {
  const FileName& name = source.name;
  return name.number == FileName::kUnlisted ? name.path : options_.list->paths[name.number];
}

uint64_t RecordReader::StartOf(const Source& source) const {
  return source.name.number == FileName::kUnlisted ? 0 : options_.list->offsets[source.name.number];
}

// Without `offset`, from where the user said.
void RecordReader::Open(Source& source, std::optional<uint64_t> offset) {
  FileRequest request{PathOf(source), {offset.value_or(StartOf(source))}};
  if (!offset && request.range.begin > 0) request.range.start = ScanRange::Start::kUserOffset;
  if (options_.list->manifest) {
    const FileSummary& summary = options_.list->manifest->summary(source.name.number);
    const Fingerprint& indexed = summary.fingerprint;
    const IndexStore store(files_, options_.index);
    *source.fingerprint = indexed;
    request.check = [store, indexed](const File& file, const LatencyEstimator& latency) {
      return store.Check(file, latency, indexed);
    };
    if (summary.compression != Compression::kNone)
      request.find_splits = [store, summary](const File& file) {
        return FindScanSplits(store, file, summary);
      };
  } else if (is_being_saved_ && !*source.fingerprint) {
    request.check = [fingerprint = source.fingerprint](const File& file, const LatencyEstimator&) {
      Fingerprint taken;
      DATAOPS_RETURN_IF_ERROR(TakeFingerprint(file, file.size(), &taken));
      *fingerprint = taken;
      return Status();
    };
  }
  source.stream = read_ahead_.Add(std::move(request));
}

}  // namespace dataops
