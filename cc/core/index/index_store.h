// Finds, builds and keeps the indexes of data files.
#ifndef CC_CORE_INDEX_INDEX_STORE_H_
#define CC_CORE_INDEX_INDEX_STORE_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cc/core/base/workers.h"
#include "cc/core/format/damage.h"
#include "cc/core/format/framing.h"
#include "cc/core/index/index_format.h"

namespace dataops {

struct IndexOptions {
  std::string folder;  // Empty: the user's cache folder.
  uint64_t max_record_bytes = kDefaultMaxRecordBytes;
  bool may_build = true;
  Warn warn = [](const std::string&) {};
};

// How far Survey goes. Graphs and the Python shims use these numbers.
enum class SurveyDepth {
  kLookUp = 0,  // Reads index headers only. A file with no index gets a row of its size, then -1s.
  kBuild = 1,   // Builds the indexes that are missing.
  kCheck = 2,   // Like kLookUp, but an index counts only if all of it is intact.
};

// Thread-safe.
class IndexStore {
 public:
  IndexStore(const FileSystem& files, IndexOptions options);

  const IndexOptions& options() const { return options_; }

  // Summarises each of `paths`, in parallel. If `strict`, damage is an error.
  Status Survey(const std::vector<std::string>& paths, SurveyDepth depth, bool strict,
                const Cancelled& cancelled, std::vector<FileSummary::Row>* rows) const;

  // The index of `file`, which must agree with `summary`. It is built if it is missing or invalid,
  // or if `rebuild` is set.
  Status Load(const FileRef& file, const FileSummary& summary, uint64_t memory_bytes, bool rebuild,
              const Cancelled& cancelled, std::shared_ptr<const Index>* index) const;

 private:
  Status SurveyOne(const std::string& path, SurveyDepth depth, bool strict, size_t threads,
                   const Cancelled& cancelled, FileSummary::Row* row) const;
  std::optional<FileSummary> Find(const File& file, const Fingerprint& fingerprint,
                                  bool whole) const;
  Status Build(const File& file, const Fingerprint& fingerprint, size_t threads,
               const Cancelled& cancelled, FileSummary* summary) const;
  Index::Opener OpenerOf(const Fingerprint& fingerprint) const;
  uint64_t Context(const File& file) const;

  const FileSystem& files_;
  IndexOptions options_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_INDEX_STORE_H_
