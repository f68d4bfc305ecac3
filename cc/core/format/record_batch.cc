#include "cc/core/format/record_batch.h"

#include <algorithm>
#include <memory>

namespace dataops {

void RecordBatch::Compact() {
  // Shuffled records are far apart, and each would otherwise wait for memory in turn.
  constexpr size_t kRecordsAhead = 4, kPrefetchedBytes = 1024, kCacheLine = 64;
  size_t bytes = 0;
  for (const std::string_view record : records) bytes += record.size() + 1;
  const auto block = std::make_shared<Block>(bytes);
  char* out = block->data();
  for (size_t i = 0; i < records.size(); ++i) {
    const std::string_view ahead = records[std::min(i + kRecordsAhead, records.size() - 1)];
    for (size_t at = 0; at < std::min(ahead.size(), kPrefetchedBytes); at += kCacheLine) {
      __builtin_prefetch(ahead.data() + at);
    }
    if (records[i].data() == nullptr) continue;
    const size_t size = records[i].copy(out, records[i].size());
    records[i] = {out, size};
    out[size] = '\0';
    out += size + 1;
  }
  blocks = {block};
}

}  // namespace dataops
