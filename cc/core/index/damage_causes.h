// Tells a Gatherer why a range of a compressed file is damaged, which the index does not record.
//
// Finding out takes a scan from a restart point, so it scans a whole region at once and remembers
// all causes in it. With points at 0, 3 and 6 MiB, damage at 4.5 MiB has it scan from 3 to 6 MiB,
// and damage at 3.2 MiB then costs nothing.
#ifndef CC_CORE_INDEX_DAMAGE_CAUSES_H_
#define CC_CORE_INDEX_DAMAGE_CAUSES_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "cc/core/base/cancel.h"
#include "cc/core/io/file.h"

namespace dataops {

class Catalog;

// A Gatherer reads a damaged record up to this size along with its neighbours, and so sees a wrong
// checksum for itself.
inline constexpr uint64_t kLongestRereadRecord = 4 << 20;

// Thread-safe.
class DamageCauses {
 public:
  // For the damaged slot at the uncompressed offset `begin` of `file`. Leaves `cause` as it is if
  // the scan finds no damage there. It may block.
  Status Find(Catalog& catalog, size_t file, const FileRef& opened, uint64_t begin,
              const Cancelled& cancelled, std::string* cause);

 private:
  struct Known {
    std::vector<std::pair<uint64_t, uint64_t>> scanned;  // Ranges of offsets, [first, second).
    std::map<uint64_t, std::string> causes;              // By the offset of the damage.
  };

  static Status ScanAround(Catalog& catalog, size_t file, const FileRef& opened, uint64_t offset,
                           const Cancelled& cancelled, Known* known);

  std::timed_mutex mutex_;
  std::map<size_t, Known> files_;
};

}  // namespace dataops

#endif  // CC_CORE_INDEX_DAMAGE_CAUSES_H_
