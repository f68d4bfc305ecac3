// The records that a reader hands to its caller, as views of the blocks that it read.
#ifndef CC_CORE_FORMAT_RECORD_BATCH_H_
#define CC_CORE_FORMAT_RECORD_BATCH_H_

#include <string_view>
#include <vector>

#include "cc/core/base/block.h"

namespace dataops {

struct RecordBatch {
  std::vector<std::string_view> records;  // A NUL follows each.
  std::vector<BlockRef> blocks;           // Keep `records` alive.

  void clear() {
    records.clear();
    blocks.clear();
  }

  // Moves the records into one block of their own, which lets go of the ones they were in.
  // Null views stay null.
  void Compact();
};

}  // namespace dataops

#endif  // CC_CORE_FORMAT_RECORD_BATCH_H_
