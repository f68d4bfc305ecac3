// What a manifest file says about the files of a dataset beyond their summaries: where the index of
// each lies, and which version of it was listed. A Catalog opens files by it.
// dataops_records/_index/hints.py writes the bytes, and graphs and pickles store them.
#ifndef CC_CORE_INDEX_FILE_HINTS_H_
#define CC_CORE_INDEX_FILE_HINTS_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/core/base/status.h"

namespace dataops {

struct FileHints {
  struct Hint {
    size_t folder = 0;    // Among `folders`.
    std::string version;  // Empty if it is not known.
  };

  // For a dataset of that many `files`. Empty `bytes` give null.
  static Status Parse(std::string_view bytes, size_t files,
                      std::shared_ptr<const FileHints>* hints);

  std::vector<std::string> folders;
  std::vector<std::optional<Hint>> by_file;  // Unset for a file that no manifest lists.
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_FILE_HINTS_H_
