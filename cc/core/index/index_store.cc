#include "cc/core/index/index_store.h"

#include <cstdlib>
#include <iomanip>
#include <map>
#include <set>
#include <thread>

#include "cc/core/base/process.h"
#include "cc/core/base/random.h"
#include "cc/core/io/memory_file.h"

namespace dataops {

namespace {

// The indexes that could not be written, by the paths they would have had.
struct Unwritten {
  std::mutex mutex;
  std::map<std::string, FileRef> indexes;
};

// The warnings that have been given, each as its topic and folder.
struct Warned {
  std::mutex mutex;
  std::set<std::pair<std::string, std::string>> about;
};

// In a bucket, one request for this much of an index takes little longer than one for its header.
constexpr uint64_t kSmallIndex = 1 << 20, kHeaderRequest = 4096;

// A remote index whose first bytes have been fetched.
class FetchedIndex final : public File {
 public:
  FetchedIndex(FileRef stored, std::string start)
      : File(stored->path(), stored->info()),
        stored_(std::move(stored)),
        start_(std::move(start)) {}

  Status Read(uint64_t offset, size_t size, char* out, size_t* read) const override {
    if (offset + size > start_.size()) return stored_->Read(offset, size, out, read);
    *read = start_.copy(out, size, offset);
    return {};
  }

 private:
  Status ReadSome(uint64_t offset, size_t size, char* out, size_t* read) const override {
    return Read(offset, size, out, read);
  }

  const FileRef stored_;
  const std::string start_;
};

// Null unless the index that belongs at `path` could not be written.
FileRef UnwrittenAt(const std::string& path) {
  Unwritten& unwritten = Inherited<Unwritten>();
  const std::lock_guard lock(unwritten.mutex);
  const auto found = unwritten.indexes.find(path);
  return found == unwritten.indexes.end() ? nullptr : found->second;
}

// A slot takes about 3 bytes, and restart points a fiftieth of a compressed file at most.
bool HasSmallIndex(const FileSummary& summary) {
  const bool is_plain = summary.compression == Compression::kNone;
  return 3 * summary.slots + (is_plain ? 0 : summary.fingerprint.size / 50) <= kSmallIndex * 3 / 4;
}

bool Agrees(const IndexRef& index, const FileSummary& summary) {
  return index && index->header().summary.ToRow() == summary.ToRow();
}

std::string CacheFolder() {
  const char* const cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return Concat(cache, "/tensorflow_dataops");
  const char* const home = std::getenv("HOME");
  return Concat(home != nullptr ? home : "", "/.cache/tensorflow_dataops");
}

std::string IndexName(uint64_t size, uint64_t hash) {
  return Concat(size, "-", std::hex, std::setfill('0'), std::setw(16), hash, ".index");
}

}  // namespace

IndexStore::IndexStore(FileSystemRef files, IndexOptions options)
    : files_(std::move(files)), options_(std::move(options)) {
  if (options_.folder.empty()) options_.folder = CacheFolder();
  if (options_.folder.back() != '/') options_.folder += '/';
}

Status IndexStore::Find(const File& file, const LatencyEstimator& latency, bool whole,
                        std::optional<FileSummary>* summary) const {
  DATAOPS_RETURN_IF_ERROR(FindAmong(PathsByMetadata(file), file, whole, summary));
  // On fast storage the fingerprint is checked too, in case file times are unreliable.
  if (*summary ? latency.slow() : options_.may_build) return {};
  Fingerprint fingerprint;
  DATAOPS_RETURN_IF_ERROR(TakeFingerprint(file, file.size(), &fingerprint));
  const auto fits = [&] { return *summary && (*summary)->fingerprint == fingerprint; };
  if (!fits() && !options_.may_build)
    DATAOPS_RETURN_IF_ERROR(FindAmong({PathByFingerprint(fingerprint)}, file, whole, summary));
  if (!fits()) summary->reset();
  return {};
}

Status IndexStore::Check(const File& file, const LatencyEstimator& latency,
                         const Fingerprint& indexed) const {
  // The index only saves reading the samples.
  std::optional<FileSummary> own;
  if (latency.slow() && FindAmong(PathsByMetadata(file), file, /*whole=*/false, &own).ok() && own &&
      own->fingerprint == indexed) {
    return {};
  }
  return CheckAsIndexed(file, indexed);
}

Status IndexStore::Load(const File& file, const FileSummary& summary, IndexRef* index) const {
  IndexRef own;
  for (const std::string& path : PathsByMetadata(file)) {
    DATAOPS_RETURN_IF_ERROR(LoadAt(path, summary, &own));
    if (Agrees(own, summary) || (own && AppliesTo(own->header(), file))) break;
    own = nullptr;
  }
  // Damage that came later must not renumber the records, and reading checks each one anyway.
  if (own ? own->header().summary.damaged > summary.damaged : !options_.may_build) {
    DATAOPS_RETURN_IF_ERROR(LoadByFingerprint(summary, index));
    if (*index) return {};
  }
  *index = own;
  if (!own || own->header().summary.slots == summary.slots) return {};
  return Error(Code::kFailedPrecondition, file.path(),
               ": the file has changed since it was indexed: it had ", summary.slots,
               " records and now has ", own->header().summary.slots);
}

Status IndexStore::LoadByFingerprint(const FileSummary& summary, IndexRef* index) const {
  DATAOPS_RETURN_IF_ERROR(LoadAt(PathByFingerprint(summary.fingerprint), summary, index));
  if (!Agrees(*index, summary)) *index = nullptr;
  return {};
}

Status IndexStore::Store(const File& file, const Fingerprint& fingerprint, Compression compression,
                         IndexWriter writer, FileSummary* summary) const {
  const uint64_t scan_hash = ScanHash(file.info().change_hash, compression);
  return Publish(file, std::move(writer).Finish(fingerprint, compression, scan_hash), summary);
}

Status IndexStore::StoreForWritten(const std::string& path, std::string index) const {
  FileRef file;
  FileSummary summary;
  DATAOPS_RETURN_IF_ERROR(files_->Open(path, &file));
  std::this_thread::sleep_until(file->info().settles_at);
  return Publish(*file, std::move(index), &summary);
}

Status IndexStore::Publish(const File& file, std::string finished, FileSummary* summary) const {
  const auto bytes = std::make_shared<const std::string>(std::move(finished));
  std::vector<std::string> paths = PathsByMetadata(file);
  const auto index = std::make_shared<MemoryFile>(paths[0], bytes, file.metadata_hash());
  IndexHeader header;
  DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(*index, &header));
  *summary = header.summary;
  const Fingerprint& fingerprint = summary->fingerprint;
  paths.push_back(PathByFingerprint(fingerprint));
  if (summary->damaged > 0) {  // Intact copies still need their index.
    std::optional<FileSummary> other;
    if (!FindAmong({paths.back()}, file, /*whole=*/false, &other).ok() ||
        (other && other->damaged == 0 && other->fingerprint == fingerprint)) {
      paths.pop_back();
    }
  }

  const Status published = files_->Publish(paths, *bytes);
  Unwritten& unwritten = Inherited<Unwritten>();
  std::unique_lock lock(unwritten.mutex);
  for (const std::string& path : paths) {
    published.ok() ? void(unwritten.indexes.erase(path)) : void(unwritten.indexes[path] = index);
  }
  lock.unlock();
  if (!published.ok()) {
    WarnOnce("write", Concat("Cannot write an index (", published.message(),
                             "), so indexes stay in memory. Set index_dir to keep them."));
  }
  return {};
}

void IndexStore::WarnOnce(const char* topic, const std::string& message) const {
  Warned& warned = Inherited<Warned>();
  std::unique_lock lock(warned.mutex);
  const bool is_first = warned.about.emplace(topic, options_.folder).second;
  lock.unlock();
  if (is_first) options_.warn(message);
}

std::vector<std::string> IndexStore::PathsByMetadata(const File& file) const {
  const std::string folder = options_.folder + "by-stamp/";
  std::vector<std::string> paths = {folder + IndexName(file.size(), file.metadata_hash())};
  if (const std::optional<FileHashes>& by_inode = file.info().by_inode)
    paths.push_back(folder + IndexName(file.size(), by_inode->metadata_hash));
  return paths;
}

std::string IndexStore::PathByFingerprint(const Fingerprint& fingerprint) const {
  return options_.folder + IndexName(fingerprint.size, fingerprint.hash);
}

// If the index is remote, `stored` has its `first_bytes` in memory. What `reopen` gives has not.
Status IndexStore::OpenStored(const std::string& path, uint64_t first_bytes, FileRef* stored,
                              Index::Opener* reopen) const {
  *reopen = [files = files_, path](FileRef* again) {
    return (*again = UnwrittenAt(path)) ? Status() : files->Open(path, again);
  };
  if ((*stored = UnwrittenAt(path))) return {};
  FileRef file;
  std::string start;
  DATAOPS_RETURN_IF_ERROR(files_->OpenAndRead(path, first_bytes, &file, &start));
  *stored = file;
  if (file->info().expected_latency == LatencyEstimator::Duration()) return {};
  if (start.empty()) {
    start.resize(std::min(first_bytes, file->size()));
    DATAOPS_RETURN_IF_ERROR(file->ReadExactly(0, start.size(), start.data()));
  }
  *stored = std::make_shared<FetchedIndex>(file, std::move(start));
  // To open it again would be a request.
  if (!file->info().is_costly_to_keep)
    *reopen = [file](FileRef* again) { return *again = file, Status(); };
  return {};
}

// Runs `read`, and passes on only the errors that must not lead to indexing the file again.
Status IndexStore::ReadUnlessMissing(const std::function<Status()>& read) const {
  Status status = read();
  // Another builder may have replaced the index in the middle of the read.
  if (status.code() == Code::kFailedPrecondition) status = read();
  if (status.ok() || status.code() == Code::kNotFound || status.code() == Code::kDataLoss)
    return {};
  if (IsTransient(status) || status.code() == Code::kCancelled)
    return Error(status.code(), "cannot read an index: ", status.message());
  // A home folder may be closed to a job, and S3 denies access to a missing key unless one may
  // list.
  WarnOnce("read",
           Concat("Cannot read an index (", status.message(), "), so it counts as missing."));
  return {};
}

// The summary in the first of `paths` that holds a usable index.
Status IndexStore::FindAmong(const std::vector<std::string>& paths, const File& file, bool whole,
                             std::optional<FileSummary>* summary) const {
  summary->reset();
  for (size_t i = 0; i < paths.size() && !*summary; ++i) {
    DATAOPS_RETURN_IF_ERROR(ReadUnlessMissing([&]() -> Status {
      FileRef stored;
      Index::Opener reopen;
      IndexHeader header;
      DATAOPS_RETURN_IF_ERROR(
          OpenStored(paths[i], whole ? kSmallIndex : kHeaderRequest, &stored, &reopen));
      DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(*stored, &header));
      if (!AppliesTo(header, file) || (whole && header.lacks_points() && options_.may_build))
        return {};
      if (whole) {
        IndexRef index;
        reopen = [&stored](FileRef* again) { return *again = stored, Status(); };
        DATAOPS_RETURN_IF_ERROR(Index::Load(*stored, reopen, &index));
        DATAOPS_RETURN_IF_ERROR(index->CheckPages(*stored));
        DATAOPS_RETURN_IF_ERROR(index->CheckWindows());
      }
      *summary = header.summary;
      return {};
    }));
  }
  return {};
}

// Gives null unless `path` holds an index with the fingerprint of `summary`. A small one is read
// whole, which saves opening it again.
Status IndexStore::LoadAt(const std::string& path, const FileSummary& summary,
                          IndexRef* index) const {
  *index = nullptr;
  return ReadUnlessMissing([&]() -> Status {
    const uint64_t first_bytes = HasSmallIndex(summary) ? kSmallIndex : kHeaderRequest;
    FileRef stored;
    Index::Opener reopen;
    IndexRef loaded;
    DATAOPS_RETURN_IF_ERROR(OpenStored(path, first_bytes, &stored, &reopen));
    DATAOPS_RETURN_IF_ERROR(Index::Load(*stored, std::move(reopen), &loaded));
    if (!(loaded->header().summary.fingerprint == summary.fingerprint)) return {};
    const uint64_t bytes = loaded->page_bytes();
    if (loaded->is_remote() ? bytes < first_bytes
                            : bytes < kSmallIndex && PieceCache::OfProcess().HasRoomFor(bytes)) {
      DATAOPS_RETURN_IF_ERROR(loaded->LoadPages(*stored));
    }
    *index = std::move(loaded);
    return {};
  });
}

bool IndexStore::AppliesTo(const IndexHeader& header, const File& file) const {
  const FileInfo& info = file.info();
  const auto was_scanned_with = [&](uint64_t change_hash) {
    return header.scan_hash == ScanHash(change_hash, header.summary.compression);
  };
  return header.summary.fingerprint.size == file.size() &&
         (header.summary.damaged == 0 || was_scanned_with(info.change_hash) ||
          (info.by_inode && was_scanned_with(info.by_inode->change_hash)));
}

// A repair can leave the fingerprint as it was, and another limit finds other damage.
uint64_t IndexStore::ScanHash(uint64_t change_hash, Compression compression) const {
  // Adding one invalidates indexes that list Hadoop's empty groups as damage.
  return HashPair(change_hash, options_.max_record_bytes) +
         (compression == Compression::kHadoopSnappy);
}

}  // namespace dataops
