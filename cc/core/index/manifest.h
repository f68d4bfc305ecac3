// The paths and index summaries of a dataset's files. Graphs and pickles store it, so a reader
// knows the dataset's length without opening a file.
//
// It numbers the slots (intact records and damaged ranges) of all files: with files of 3 and 2
// slots, slot 4 is slot 1 of file 1.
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
  size_t compressed_files() const { return compressed_files_; }  // Empty ones do not count.
  // Fails if a file is compressed. The message says that `purpose` needs plain files, and suggests
  // `alternative`.
  Status RequirePlain(const char* purpose, const char* alternative) const;

  // A hash of the files' contents and order, but not of their paths.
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
