#include "cc/core/index/manifest.h"

#include <utility>

#include "cc/core/base/random.h"

namespace dataops {

Status Manifest::Create(std::vector<std::string> paths, const int64_t* rows, size_t numbers,
                        Manifest* manifest) {
  constexpr size_t kRowSize = std::tuple_size_v<FileSummary::Row>;
  constexpr uint64_t kLargestTotal = uint64_t{1} << 56;
  if (numbers != paths.size() * kRowSize) {
    return Error(Code::kInvalidArgument, "the manifest must hold ", kRowSize, " numbers a file");
  }
  *manifest = {};
  for (size_t file = 0; file < paths.size(); ++file) {
    FileSummary& summary = manifest->summaries_.emplace_back();
    DATAOPS_RETURN_IF_ERROR(FileSummary::FromRow(rows + file * kRowSize, &summary));
    manifest->first_slots_.push_back(manifest->slots() + summary.slots);
    manifest->stream_bytes_ += summary.stream_bytes;
    manifest->compressed_files_ += summary.compression != Compression::kNone && summary.slots > 0;
    for (const uint64_t fact : {summary.fingerprint.hash, summary.slots}) {
      manifest->digest_ = HashPair(manifest->digest_, fact);
    }
    if (std::max(manifest->slots(), manifest->stream_bytes_) > kLargestTotal) {
      return Status(Code::kInvalidArgument, "the files hold more than 2^56 bytes");
    }
  }
  manifest->paths_ = std::move(paths);
  return {};
}

Status Manifest::RequirePlain(const char* purpose, const char* alternative) const {
  for (size_t file = 0; compressed_files_ > 0 && file < files(); ++file) {
    if (summary(file).compression == Compression::kNone || summary(file).slots == 0) continue;
    return Error(Code::kInvalidArgument, purpose, " needs uncompressed files, but ", path(file),
                 " is ", CompressionName(summary(file).compression), ". ", alternative,
                 ", or decompress the files with `dataops convert`.");
  }
  return {};
}

}  // namespace dataops
