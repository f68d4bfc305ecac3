#include "cc/core/index/index_store.h"

#include <cstdlib>
#include <iomanip>
#include <limits>
#include <map>
#include <set>
#include <thread>

#include "cc/core/base/limits.h"
#include "cc/core/base/process.h"
#include "cc/core/base/random.h"
#include "cc/core/io/memory_file.h"

namespace dataops {

namespace {

// The indexes that could not be written, by the paths they would have had.
struct Unwritten {
  std::mutex mutex;
  std::map<std::string, FileRef> indexes;
  std::set<std::string> folders;
};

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
  *summary = SummaryAt(PathByStamp(file), file, whole);
  // Where samples cost next to nothing, they make up for a file system whose times say little.
  if (*summary ? latency.slow() : options_.may_build) return {};
  Fingerprint fingerprint;
  DATAOPS_RETURN_IF_ERROR(TakeFingerprint(file, file.size(), &fingerprint));
  const auto fits = [&] { return *summary && (*summary)->fingerprint == fingerprint; };
  if (!fits() && !options_.may_build) *summary = SummaryAt(PathBySamples(fingerprint), file, whole);
  if (!fits()) summary->reset();
  return {};
}

Status IndexStore::Check(const File& file, const LatencyEstimator& latency,
                         const Fingerprint& indexed) const {
  if (latency.slow()) {
    const std::optional<FileSummary> own = SummaryAt(PathByStamp(file), file, /*whole=*/false);
    if (own && own->fingerprint == indexed) return {};
  }
  return CheckAsIndexed(file, indexed);
}

Status IndexStore::Load(const File& file, const FileSummary& summary, IndexRef* index) const {
  const auto load = [&](const std::string& path) {
    IndexRef loaded;
    const Status status = Index::Load(OpenerOf(path), LimitOf(Memory::kIndexes), &loaded);
    return status.ok() && loaded->header().summary.fingerprint == summary.fingerprint ? loaded
                                                                                      : nullptr;
  };
  const auto agrees = [&](const IndexRef& one) {
    return one && one->header().summary.ToRow() == summary.ToRow();
  };

  IndexRef own = load(PathByStamp(file));
  if (own && !agrees(own) && !Suits(own->header(), file)) own = nullptr;
  // Damage that came later must not renumber the records, and reading checks each one anyway.
  if (own ? own->header().summary.damaged > summary.damaged : !options_.may_build) {
    if (agrees(*index = load(PathBySamples(summary.fingerprint)))) return {};
  }
  *index = own;
  if (!own || own->header().summary.slots == summary.slots) return {};
  return Error(Code::kFailedPrecondition, file.path(),
               ": the file has changed since it was indexed: it had ", summary.slots,
               " records and now has ", own->header().summary.slots);
}

Status IndexStore::Keep(const File& file, const Fingerprint& fingerprint, Compression compression,
                        IndexWriter writer, FileSummary* summary) const {
  return Publish(file, std::move(writer).Finish(fingerprint, compression, Context(file)), summary);
}

Status IndexStore::KeepForWritten(const std::string& path, std::string index) const {
  FileRef file;
  FileSummary summary;
  DATAOPS_RETURN_IF_ERROR(files_->Open(path, &file));
  std::this_thread::sleep_until(file->info().settles_at);
  return Publish(*file, std::move(index), &summary);
}

Status IndexStore::Publish(const File& file, std::string finished, FileSummary* summary) const {
  const auto bytes = std::make_shared<const std::string>(std::move(finished));
  const auto index = std::make_shared<MemoryFile>(PathByStamp(file), bytes, file.stamp());
  IndexHeader header;
  DATAOPS_RETURN_IF_ERROR(ReadIndexHeader(*index, &header));
  *summary = header.summary;
  const Fingerprint& fingerprint = summary->fingerprint;
  std::vector<std::string> paths = {index->path(), PathBySamples(fingerprint)};
  if (summary->damaged > 0) {  // Intact copies still need their index.
    const std::optional<FileSummary> other = SummaryAt(paths.back(), file, /*whole=*/false);
    if (other && other->damaged == 0 && other->fingerprint == fingerprint) paths.pop_back();
  }

  const Status published = files_->Publish(paths, *bytes);
  Unwritten& unwritten = Inherited<Unwritten>();
  std::unique_lock lock(unwritten.mutex);
  for (const std::string& path : paths) {
    published.ok() ? void(unwritten.indexes.erase(path)) : void(unwritten.indexes[path] = index);
  }
  if (published.ok() || !unwritten.folders.insert(options_.folder).second) return {};
  lock.unlock();
  options_.warn(Concat("Cannot write an index (", published.message(),
                       "), so indexes stay in memory. Set index_dir to keep them."));
  return {};
}

std::string IndexStore::PathByStamp(const File& file) const {
  return options_.folder + "by-stamp/" + IndexName(file.size(), file.stamp());
}

std::string IndexStore::PathBySamples(const Fingerprint& fingerprint) const {
  return options_.folder + IndexName(fingerprint.size, fingerprint.hash);
}

Index::Opener IndexStore::OpenerOf(std::string path) const {
  return [files = files_, path = std::move(path)](FileRef* index) {
    Unwritten& unwritten = Inherited<Unwritten>();
    std::unique_lock lock(unwritten.mutex);
    const auto found = unwritten.indexes.find(path);
    const FileRef kept = found == unwritten.indexes.end() ? nullptr : found->second;
    lock.unlock();
    if ((*index = kept)) return Status();
    DATAOPS_RETURN_IF_ERROR(files->Open(path, index));
    // In a bucket, one request for all of it takes no longer than one for its header.
    constexpr uint64_t kSmallIndex = 1 << 20;
    const File& stored = **index;
    if (stored.info().expected_latency == LatencyEstimator::Duration() ||
        stored.size() > kSmallIndex)
      return Status();
    const auto bytes = std::make_shared<std::string>(stored.size(), '\0');
    DATAOPS_RETURN_IF_ERROR(stored.ReadExactly(0, bytes->size(), bytes->data()));
    *index = std::make_shared<MemoryFile>(path, bytes, stored.stamp());
    return Status();
  };
}

std::optional<FileSummary> IndexStore::SummaryAt(const std::string& path, const File& file,
                                                 bool whole) const {
  FileRef stored;
  IndexHeader header;
  IndexRef index;
  const auto reopen = [&stored](FileRef* again) { return *again = stored, Status(); };
  if (!OpenerOf(path)(&stored).ok() || !ReadIndexHeader(*stored, &header).ok() ||
      !Suits(header, file)) {
    return std::nullopt;
  }
  if (whole && ((header.lacks_points() && options_.may_build) ||
                !Index::Load(reopen, std::numeric_limits<uint64_t>::max(), &index).ok() ||
                !index->CheckWindows().ok())) {
    return std::nullopt;
  }
  return header.summary;
}

bool IndexStore::Suits(const IndexHeader& header, const File& file) const {
  return header.summary.fingerprint.size == file.size() &&
         (header.summary.damaged == 0 || header.context == Context(file));
}

// A repair can leave the fingerprint as it was, and another limit finds other damage.
uint64_t IndexStore::Context(const File& file) const {
  return HashPair(file.info().damage_stamp, options_.max_record_bytes);
}

}  // namespace dataops
