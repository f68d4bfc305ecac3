#include "cc/core/index/indexing.h"

#include <map>
#include <thread>

#include "cc/core/base/limits.h"
#include "cc/core/format/read_ahead.h"
#include "cc/core/io/memory_file.h"

namespace dataops {

namespace {

using Rows = std::vector<FileSummary::Row>;

Status LookUp(const IndexStore& store, const std::vector<std::string>& paths, bool whole,
              const Cancelled& cancelled, Rows* rows, std::vector<uint64_t>* metadata_hashes) {
  const auto found = std::make_shared<Rows>(paths.size());
  const auto hashes = std::make_shared<std::vector<uint64_t>>(paths.size());
  const auto look_up = [store, paths, whole, found, hashes,
                        latency = std::make_shared<LatencyEstimator>()](size_t i) {
    FileRef file;
    std::optional<FileSummary> summary;
    DATAOPS_RETURN_IF_ERROR(store.files()->OpenTimed(paths[i], *latency, &file));
    DATAOPS_RETURN_IF_ERROR(store.Find(*file, *latency, whole, &summary));
    (*hashes)[i] = file->metadata_hash();
    (*found)[i] = summary
                      ? summary->ToRow()
                      : FileSummary::Row{static_cast<int64_t>(file->size()), -1, -1, -1, -1, -1};
    return Status();
  };
  DATAOPS_RETURN_IF_ERROR(ForEachAsync(paths.size(), look_up, cancelled));
  *rows = *found;
  if (metadata_hashes != nullptr) *metadata_hashes = *hashes;
  return {};
}

ReadOptions ScanningOptions(const IndexStore& store, size_t files) {
  ReadOptions options;
  options.scan.max_record_bytes = store.options().max_record_bytes;
  options.scan.finds_points = true;
  options.threads = ThreadLimit() - 1;
  options.active_files = std::min(files, ThreadLimit());
  return options;
}

// File times are coarse. After this wait, any write changes the metadata hash.
Status AwaitSettledTimes(const File& file, const LatencyEstimator&) {
  std::this_thread::sleep_until(file.info().settles_at);
  return {};
}

// The building of one file's index. It is done once that is stored.
struct Build : Operation {
  size_t number = 0;
  IndexWriter writer;
  FileSummary summary;

  Status Add(Chunk& chunk, const ReadAhead::Stream& stream) {
    if (chunk.damage && chunk.damage->is_other_format) {
      return DamageError(stream.file()->path(), stream.compression(), 0, *chunk.damage);
    }
    uint64_t end = chunk.begin;
    for (const std::string_view record : chunk.records) {
      writer.Add(end += record.size() + kFramingBytes, /*damaged=*/false);
    }
    if (chunk.damage) writer.Add(chunk.end, /*damaged=*/true);
    for (RestartPoint& point : chunk.points) writer.AddPoint(std::move(point));
    return {};
  }

  Status Store(const IndexStore& store, const File& file, Sampler& sampler,
               Compression compression) {
    Fingerprint fingerprint;
    FileRef afterwards;
    DATAOPS_RETURN_IF_ERROR(sampler.Finish(file, &fingerprint));
    DATAOPS_RETURN_IF_ERROR(store.files()->Open(file.path(), &afterwards));
    if (afterwards->metadata_hash() != file.metadata_hash() || afterwards->size() != file.size()) {
      DATAOPS_RETURN_IF_ERROR(
          CheckFingerprint(*afterwards, fingerprint, Growth::kRefused, "indexing began"));
    }
    return store.Store(file, fingerprint, compression, std::move(writer), &summary);
  }
};

Status BuildAll(const IndexStore& store, const std::vector<std::string>& paths,
                const Cancelled& cancelled, Rows* rows) {
  constexpr size_t kMostBeingStored = 64;
  if (!store.options().may_build) {
    return Error(Code::kFailedPrecondition, paths.front(), ": no valid index in ",
                 store.options().folder,
                 ", and index=\"require\" forbids building one; run `dataops index` or "
                 "dataops.build_index first");
  }
  const ReadOptions options = ScanningOptions(store, paths.size());
  ReadAhead reader(store.files(), options);
  std::map<ReadAhead::StreamRef, std::shared_ptr<Build>> scanning;
  std::deque<std::shared_ptr<Build>> storing;
  size_t next = 0, end = paths.size();  // Files from `end` on come after one that failed.
  Status first_error;
  const auto fail = [&](size_t number, const Status& error) {
    if (number >= end) return;
    end = number;
    first_error = error;
  };

  rows->resize(paths.size());
  while (next < end || !scanning.empty() || !storing.empty()) {
    if (cancelled()) return CancelledError();
    for (; next < end && scanning.size() < options.active_files + reader.files_ahead(); ++next) {
      (scanning[reader.Add({paths[next], {}, AwaitSettledTimes, /*is_sampled=*/true})] =
           std::make_shared<Build>())
          ->number = next;
    }
    if (scanning.empty() || storing.size() >= kMostBeingStored) {
      const Status stored = storing.front()->Await(cancelled);
      if (stored.code() == Code::kCancelled) return stored;
      if (!stored.ok()) fail(storing.front()->number, stored);
      (*rows)[storing.front()->number] = storing.front()->summary.ToRow();
      storing.pop_front();
      continue;
    }

    ReadAhead::StreamRef stream;
    Chunk chunk;
    Status status = reader.NextOfAny(cancelled, &stream, &chunk);
    if (status.code() == Code::kCancelled) return status;
    const std::shared_ptr<Build> build = scanning[stream];
    if (status.ok()) status = build->Add(chunk, *stream);
    if (!status.ok()) fail(build->number, status);
    if (build->number < end && chunk.slots() > 0) continue;
    reader.Remove(stream);
    scanning.erase(stream);
    if (build->number >= end) continue;
    RunAsync(storing.emplace_back(build),
             [&build = *build, store, file = stream->file(), sampler = stream->sampler(),
              compression = stream->compression()] {
               return build.Store(store, *file, *sampler, compression);
             });
  }
  return first_error;
}

// Scans for the first damage, because an index does not record causes.
Status FirstDamage(const IndexStore& store, const std::string& path, const Cancelled& cancelled) {
  ReadAhead reader(store.files(), ScanningOptions(store, 1));
  const ReadAhead::StreamRef stream = reader.Add({path});
  uint64_t slot = 0;
  for (Chunk chunk; !cancelled();) {
    DATAOPS_RETURN_IF_ERROR(reader.Next(*stream, cancelled, &chunk));
    slot += chunk.records.size();
    if (chunk.damage) return DamageError(path, stream->compression(), slot, *chunk.damage);
    if (chunk.slots() == 0) return {};
  }
  return CancelledError();
}

}  // namespace

Status IndexInMemory(const IndexStore& store, const std::string& path, const FileSummary& summary,
                     const Cancelled& cancelled, IndexRef* index) {
  ReadAhead reader(store.files(), ScanningOptions(store, 1));
  const ReadAhead::StreamRef stream = reader.Add({path});
  Build build;
  Chunk chunk;
  do {
    DATAOPS_RETURN_IF_ERROR(cancelled() ? CancelledError()
                                        : reader.Next(*stream, cancelled, &chunk));
    DATAOPS_RETURN_IF_ERROR(build.Add(chunk, *stream));
  } while (chunk.slots() > 0);
  const FileRef file = std::make_shared<MemoryFile>(
      path, std::make_shared<std::string>(
                std::move(build.writer).Finish(summary.fingerprint, stream->compression(), 0)));
  DATAOPS_RETURN_IF_ERROR(
      Index::Load(*file, [file](FileRef* opened) { return *opened = file, Status(); }, index));
  if ((*index)->header().summary.slots != summary.slots) *index = nullptr;
  return {};
}

Status IndexFiles(const IndexStore& store, const std::vector<std::string>& paths, IndexMode mode,
                  bool strict, const Cancelled& cancelled, Rows* rows,
                  std::vector<uint64_t>* metadata_hashes) {
  rows->clear();
  if (paths.empty()) return {};
  DATAOPS_RETURN_IF_ERROR(
      mode == IndexMode::kBuild
          ? BuildAll(store, paths, cancelled, rows)
          : LookUp(store, paths, mode == IndexMode::kCheck, cancelled, rows, metadata_hashes));
  for (size_t i = 0; strict && i < paths.size(); ++i) {
    FileSummary summary;
    if (FileSummary::FromRow((*rows)[i].data(), &summary).ok() && summary.damaged > 0) {
      DATAOPS_RETURN_IF_ERROR(FirstDamage(store, paths[i], cancelled));
    }
  }
  return {};
}

}  // namespace dataops
