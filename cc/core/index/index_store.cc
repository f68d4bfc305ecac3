#include "cc/core/index/index_store.h"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "cc/core/base/random.h"
#include "cc/core/format/read_ahead.h"
#include "cc/core/io/memory_file.h"

namespace dataops {
namespace {

// The indexes that could not be written, by the path they would have had.
class Unwritten {
 public:
  static Unwritten& Get() {
    static Unwritten* const unwritten = new Unwritten;
    return *unwritten;
  }

  FileRef Find(const std::string& path) {
    const std::lock_guard lock(mutex_);
    const auto found = indexes_.find(path);
    return found == indexes_.end() ? nullptr : found->second;
  }

  // Returns whether this is the first one for `folder`.
  bool Keep(const std::string& folder, const FileRef& index) {
    const std::lock_guard lock(mutex_);
    indexes_[index->path()] = index;
    return folders_.insert(folder).second;
  }

  void Forget(const std::string& path) {
    const std::lock_guard lock(mutex_);
    indexes_.erase(path);
  }

 private:
  Unwritten() {
    const auto unlock = [] { Get().mutex_.unlock(); };
    pthread_atfork([] { Get().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::map<std::string, FileRef> indexes_;
  std::set<std::string> folders_;
};

std::string CacheFolder() {
  const char* const cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return Concat(cache, "/tensorflow_dataops");
  const char* const home = std::getenv("HOME");
  return Concat(home != nullptr ? home : "", "/.cache/tensorflow_dataops");
}

std::string IndexName(const Fingerprint& fingerprint) {
  return Concat(fingerprint.size, "-", std::hex, std::setfill('0'), std::setw(16), fingerprint.hash,
                ".index");
}

Status ScanFile(const FileSystem& files, const FileRequest& request, uint64_t max_record_bytes,
                size_t threads, const Cancelled& cancelled,
                const std::function<Status(const Chunk&, Compression)>& visit) {
  ReadOptions options;
  options.scan.max_record_bytes = max_record_bytes;
  options.threads = threads - 1;
  ReadAhead reader(files, options);
  const ReadAhead::StreamRef stream = reader.Add(request);
  for (Chunk chunk;;) {
    DATAOPS_RETURN_IF_ERROR(reader.Next(*stream, cancelled, &chunk));
    if (chunk.slots() == 0) return {};
    DATAOPS_RETURN_IF_ERROR(visit(chunk, stream->compression()));
  }
}

}  // namespace

IndexStore::IndexStore(const FileSystem& files, IndexOptions options)
    : files_(files), options_(std::move(options)) {
  if (options_.folder.empty()) options_.folder = CacheFolder();
}

Status IndexStore::Survey(const std::vector<std::string>& paths, SurveyDepth depth, bool strict,
                          const Cancelled& cancelled, std::vector<FileSummary::Row>* rows) const {
  rows->resize(paths.size());
  const size_t cores = FilesAtOnce();
  const size_t threads_each = std::max<size_t>(1, cores / std::max<size_t>(1, paths.size()));
  const auto survey = [&](size_t i, const Cancelled& stop) {
    return SurveyOne(paths[i], depth, strict, threads_each, stop, &(*rows)[i]);
  };
  return ForEachInParallel(paths.size(), cores, survey, cancelled);
}

Status IndexStore::SurveyOne(const std::string& path, SurveyDepth depth, bool strict,
                             size_t threads, const Cancelled& cancelled,
                             FileSummary::Row* row) const {
  FileRef file;
  Fingerprint fingerprint;
  DATAOPS_RETURN_IF_ERROR(files_.Open(path, &file));
  DATAOPS_RETURN_IF_ERROR(TakeFingerprint(*file, file->size(), &fingerprint));
  // Whoever asks for a build has looked already, perhaps more closely.
  std::optional<FileSummary> summary = Find(*file, fingerprint, depth != SurveyDepth::kLookUp);
  if (!summary && depth == SurveyDepth::kBuild) {
    DATAOPS_RETURN_IF_ERROR(Build(*file, fingerprint, threads, cancelled, &summary.emplace()));
  }
  *row = summary ? summary->ToRow()
                 : FileSummary::Row{static_cast<int64_t>(file->size()), -1, -1, -1, -1, -1};
  if (!strict || !summary || summary->damaged == 0) return {};

  // An index does not record causes.
  uint64_t slot = 0;
  return ScanFile(files_, {path, {}, fingerprint}, options_.max_record_bytes, threads, cancelled,
                  [&](const Chunk& chunk, Compression compression) {
                    slot += chunk.records.size();
                    return chunk.damage ? DamageError(path, compression, slot, *chunk.damage)
                                        : Status();
                  });
}

std::optional<FileSummary> IndexStore::Find(const File& file, const Fingerprint& fingerprint,
                                            bool whole) const {
  const Index::Opener open = OpenerOf(fingerprint);
  FileRef stored;
  IndexHeader header;
  std::shared_ptr<const Index> index;
  if (!open(&stored).ok() || !ReadIndexHeader(*stored, &header).ok() ||
      !(header.summary.fingerprint == fingerprint) ||
      (header.summary.damaged > 0 && header.context != Context(file)) ||
      (whole && !Index::Load(open, std::numeric_limits<uint64_t>::max(), &index).ok())) {
    return std::nullopt;
  }
  return header.summary;
}

Status IndexStore::Build(const File& file, const Fingerprint& fingerprint, size_t threads,
                         const Cancelled& cancelled, FileSummary* summary) const {
  if (!options_.may_build) {
    return Error(Code::kFailedPrecondition, file.path(), ": no valid index in ", options_.folder,
                 ", and index=\"require\" forbids building one; run `dataops index` or ",
                 "dataops.build_index first");
  }
  Compression compression = Compression::kNone;
  DATAOPS_RETURN_IF_ERROR(DetectCompression(file, std::nullopt, &compression));
  IndexWriter writer(fingerprint, compression);
  const auto add = [&](const Chunk& chunk, Compression) {
    if (chunk.damage && chunk.damage->is_foreign) {
      return DamageError(file.path(), compression, 0, *chunk.damage);
    }
    uint64_t end = chunk.begin;
    for (const std::string_view record : chunk.records) {
      writer.Add(end += record.size() + kFramingBytes, /*damaged=*/false);
    }
    if (chunk.damage) writer.Add(chunk.end, /*damaged=*/true);
    return Status();
  };
  DATAOPS_RETURN_IF_ERROR(
      ScanFile(files_, {file.path(), {}, {}}, options_.max_record_bytes, threads, cancelled, add));
  FileRef afterwards;
  DATAOPS_RETURN_IF_ERROR(files_.Open(file.path(), &afterwards));
  DATAOPS_RETURN_IF_ERROR(
      CheckFingerprint(*afterwards, fingerprint, Growth::kRefused, "indexing began"));

  const std::string name = IndexName(fingerprint);
  const auto bytes = std::make_shared<const std::string>(std::move(writer).Finish(Context(file)));
  const auto index =
      std::make_shared<MemoryFile>(options_.folder + "/" + name, bytes, Context(file));
  IndexHeader header;
  DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(*index, &header));
  *summary = header.summary;
  const Status published = files_.Publish(options_.folder, name, *bytes);
  if (published.ok()) {
    Unwritten::Get().Forget(index->path());
  } else if (Unwritten::Get().Keep(options_.folder, index)) {
    options_.warn(Concat("Cannot write an index (", published.message(),
                         "), so indexes stay in memory. Set index_dir to keep them."));
  }
  return {};
}

Status IndexStore::Load(const FileRef& file, const FileSummary& summary, uint64_t memory_bytes,
                        bool rebuild, const Cancelled& cancelled,
                        std::shared_ptr<const Index>* index) const {
  const Index::Opener open = OpenerOf(summary.fingerprint);
  if (!rebuild && Index::Load(open, memory_bytes, index).ok() &&
      (*index)->header().summary.ToRow() == summary.ToRow()) {
    return {};
  }
  if (options_.may_build) options_.warn(Concat("Indexing ", file->path()));
  FileSummary found;
  DATAOPS_RETURN_IF_ERROR(Build(*file, summary.fingerprint, 1, cancelled, &found));
  if (found.slots != summary.slots) {
    return Error(Code::kFailedPrecondition, file->path(), ": the file has changed since it was ",
                 "indexed: it had ", summary.slots, " records and now has ", found.slots);
  }
  return Index::Load(open, memory_bytes, index);
}

Index::Opener IndexStore::OpenerOf(const Fingerprint& fingerprint) const {
  return [&files = files_, path = options_.folder + "/" + IndexName(fingerprint)](FileRef* index) {
    *index = Unwritten::Get().Find(path);
    return *index ? Status() : files.Open(path, index);
  };
}

// A repair can leave the fingerprint as it was, and another limit finds other damage.
uint64_t IndexStore::Context(const File& file) const {
  return HashPair(file.stamp(), options_.max_record_bytes);
}

}  // namespace dataops
