#include "cc/core/index/file_opener.h"

#include <sys/stat.h>

#include <sstream>
#include <string>
#include <utility>

#include "cc/core/io/memory_file.h"

namespace dataops {

namespace {

// How the opening itself has shown that a file is the indexed one.
enum class Proof { kNone, kVersion, kFingerprint };

// False too if there is no such file.
bool HasTime(const std::string& path, int64_t nanoseconds) {
  constexpr int64_t kSecond = 1'000'000'000;
  struct stat found = {};
  return stat(path.c_str(), &found) == 0 && found.st_mtim.tv_sec == nanoseconds / kSecond &&
         found.st_mtim.tv_nsec == nanoseconds % kSecond;
}

// Notices a write between the fingerprint's samples. dataops_records/_storage/file_times.py
// explains the `version` of a local file.
Status CheckTime(const std::string& path, const std::string& version) {
  std::istringstream fields(version);
  int64_t time = 0, manifest_time = 0;
  std::string manifest;
  std::getline(fields >> time >> manifest_time >> std::ws, manifest, '\0');
  if (HasTime(path, time) || !HasTime(manifest, manifest_time)) return {};
  return Error(Code::kFailedPrecondition, path,
               ": the file has changed since its manifest was saved: its time of modification "
               "differs");
}

Status OpenWithProof(const FileOpener& opener, FileRef* opened, Proof* proof) {
  constexpr uint64_t kSmallObject = 1 << 20;
  const FileSystem& files = *opener.store->files();
  const std::string& path = opener.manifest->path(opener.file);
  const Fingerprint& indexed = opener.manifest->summary(opener.file).fingerprint;
  const FileHints::Hint* const hint = opener.hint;
  const auto observe = [&] {
    const FileInfo& info = (*opened)->info();
    if (info.expected_latency > LatencyEstimator::Duration())
      opener.latency->ObserveRemoteOpen(info.expected_latency, info.read_ahead_bytes);
  };
  *proof = Proof::kNone;
  if (hint != nullptr && !hint->version.empty()) {
    if (path.rfind('/', 0) == 0) {
      DATAOPS_RETURN_IF_ERROR(files.OpenTimed(path, *opener.latency, opened));
      return CheckTime(path, hint->version);
    }
    const Status status = files.OpenVersion(path, indexed.size, hint->version, opened);
    if (status.ok()) *proof = Proof::kVersion, observe();
    if (status.code() != Code::kUnimplemented) return status;
  }
  if (hint == nullptr || opener.earlier || indexed.size > kSmallObject ||
      path.find("://") == path.npos) {
    return files.OpenTimed(path, *opener.latency, opened);
  }
  const auto whole = std::make_shared<std::string>();
  DATAOPS_RETURN_IF_ERROR(files.OpenAndRead(path, indexed.size, opened, whole.get()));
  observe();
  if (whole->size() != (*opened)->size()) return {};
  *proof = Proof::kFingerprint;
  return CheckAsIndexed(MemoryFile(path, whole), indexed);
}

}  // namespace

Status FileOpener::Open(FileRef* opened, IndexRef* index) const {
  const FileSummary& summary = manifest->summary(file);
  Proof proof;
  DATAOPS_RETURN_IF_ERROR(OpenWithProof(*this, opened, &proof));
  const bool is_same = earlier && (*opened)->metadata_hash() == earlier_hash;
  *index = is_same ? earlier : nullptr;
  // With no version it is probably a copy, which has no index under its metadata hash.
  if (!*index && proof == Proof::kFingerprint)
    DATAOPS_RETURN_IF_ERROR(store->LoadByFingerprint(summary, index));
  if (!*index) DATAOPS_RETURN_IF_ERROR(store->Load(**opened, summary, index));
  // An index found by the file's metadata hash makes the slow check needless.
  const bool is_known = proof != Proof::kNone ||
                        (*index && latency->slow() && (is_same || store->options().may_build));
  if (!is_known) {
    DATAOPS_RETURN_IF_ERROR(*index ? store->Check(**opened, *latency, summary.fingerprint)
                                   : CheckAsIndexed(**opened, summary.fingerprint));
  }
  // A manifest moves with its data, and then each of many ranks would index the copies again.
  if (*index || hint == nullptr || proof == Proof::kFingerprint) return {};
  return store->LoadByFingerprint(summary, index);
}

}  // namespace dataops
