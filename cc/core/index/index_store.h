// Finds and stores indexes in the index folder, for IndexFiles, Catalog and the writer.
//
// An index has two names. One is made of its file's metadata hash, and says that it was built from
// that very file. The other is made of the fingerprint, and serves copies of the file if the user
// has said index="require".
#ifndef CC_CORE_INDEX_INDEX_STORE_H_
#define CC_CORE_INDEX_INDEX_STORE_H_

#include <optional>
#include <string>
#include <vector>

#include "cc/core/format/damage.h"
#include "cc/core/format/framing.h"
#include "cc/core/index/index_format.h"

namespace dataops {

struct FileHints;
struct KeptCatalog;

struct IndexOptions {
  std::string folder;  // Empty: the user's cache folder.
  uint64_t max_record_bytes = kDefaultMaxRecordBytes;
  bool may_build = true;  // If not, an equal fingerprint is enough to use an index.
  Warn warn = [](const std::string&) {};
  // These two are for a Catalog.
  std::shared_ptr<const FileHints> hints = nullptr;
  std::shared_ptr<KeptCatalog> kept = nullptr;
};

using IndexRef = std::shared_ptr<const Index>;

// Thread-safe, and cheap to copy. Its calls block. An index that is absent or invalid counts as
// missing, but a transient error in reading one is returned.
class IndexStore {
 public:
  IndexStore(FileSystemRef files, IndexOptions options);

  const FileSystemRef& files() const { return files_; }
  const IndexOptions& options() const { return options_; }

  // Leaves `summary` unset if no index may be used for `file`. If `whole`, an index counts only if
  // all of it is intact, and it has the restart points that it could have.
  Status Find(const File& file, const LatencyEstimator& latency, bool whole,
              std::optional<FileSummary>* summary) const;
  // Fails if `file` is not the one with this fingerprint.
  Status Check(const File& file, const LatencyEstimator& latency, const Fingerprint& indexed) const;
  // The index that numbers the slots of `file` as `summary` does, or null if one must be built.
  Status Load(const File& file, const FileSummary& summary, IndexRef* index) const;
  // The same for a file that is known to have the fingerprint of `summary`.
  Status LoadByFingerprint(const FileSummary& summary, IndexRef* index) const;
  // If it cannot be written, it stays in memory.
  Status Store(const File& file, const Fingerprint& fingerprint, Compression compression,
               IndexWriter writer, FileSummary* summary) const;
  // The same for a finished index, of a file that the caller has just given its final name.
  Status StoreForWritten(const std::string& path, std::string index) const;

 private:
  Status Publish(const File& file, std::string finished, FileSummary* summary) const;
  std::vector<std::string> PathsByMetadata(const File& file) const;
  std::string PathByFingerprint(const Fingerprint& fingerprint) const;
  Status OpenStored(const std::string& path, uint64_t first_bytes, FileRef* stored,
                    Index::Opener* reopen) const;
  Status ReadUnlessMissing(const std::function<Status()>& read) const;
  Status FindAmong(const std::vector<std::string>& paths, const File& file, bool whole,
                   std::optional<FileSummary>* summary) const;
  Status LoadAt(const std::string& path, const FileSummary& summary, IndexRef* index) const;
  void WarnOnce(const char* topic, const std::string& message) const;
  bool AppliesTo(const IndexHeader& header, const File& file) const;
  uint64_t ScanHash(uint64_t change_hash, Compression compression) const;

  FileSystemRef files_;
  IndexOptions options_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_INDEX_STORE_H_
