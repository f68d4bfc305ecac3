// A list of indexed files, whose slots are numbered through from the first file to the last.
#ifndef CC_CORE_INDEX_MANIFEST_H_
#define CC_CORE_INDEX_MANIFEST_H_

#include <algorithm>
#include <string>
#include <vector>

#include "cc/core/index/index_format.h"

namespace dataops {

class Manifest {
 public:
  // `rows` holds one FileSummary::Row for each path.
  static Status Create(std::vector<std::string> paths, const int64_t* rows, size_t numbers,
                       Manifest* manifest);

  size_t files() const { return paths_.size(); }
  const std::string& path(size_t file) const { return paths_[file]; }
  const FileSummary& summary(size_t file) const { return summaries_[file]; }

  uint64_t slots() const { return first_slots_.back(); }
  uint64_t first_slot(size_t file) const { return first_slots_[file]; }  // Also for files().
  size_t FileOf(uint64_t slot) const {
    return std::upper_bound(first_slots_.begin(), first_slots_.end(), slot) - first_slots_.begin() -
           1;
  }

  uint64_t stream_bytes() const { return stream_bytes_; }
  size_t compressed_files() const { return compressed_files_; }  // That have slots.
  // Fails, with the ways out, if some file cannot be read at random as `purpose` needs.
  Status RequirePlain(const char* purpose, const char* alternative) const;

  // Stands for the files' contents and order, but not their paths.
  uint64_t digest() const { return digest_; }

 private:
  std::vector<std::string> paths_;
  std::vector<FileSummary> summaries_;
  std::vector<uint64_t> first_slots_ = {0};
  uint64_t stream_bytes_ = 0;
  size_t compressed_files_ = 0;
  uint64_t digest_ = 0;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_MANIFEST_H_
