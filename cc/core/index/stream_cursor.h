// A decoder that is partway through an indexed compressed file. It starts at a restart point and
// only moves forwards, giving uncompressed bytes by their offsets. A CompressedReader drives it,
// and a CursorPool keeps it between batches.
#ifndef CC_CORE_INDEX_STREAM_CURSOR_H_
#define CC_CORE_INDEX_STREAM_CURSOR_H_

#include <memory>
#include <optional>
#include <string>

#include "cc/core/format/decompressor.h"
#include "cc/core/index/index_format.h"

namespace dataops {

// For one thread at a time.
class StreamCursor {
 public:
  // It can prefetch at once, but reads only after Start.
  StreamCursor(const FileRef& file, LatencyEstimatorRef latency, const RestartPoint& from);
  void Start(const RestartPoint& from, Compression compression, uint64_t max_record_bytes);

  uint64_t origin() const { return origin_; }
  // It buffers [begin, end), and can give nothing before.
  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }
  const std::string& fault() const { return fault_; }  // If set, nothing comes after end().
  uint64_t held() const;

  // While storage is slow, fetches towards the uncompressed offset `goal`.
  void FetchAhead(const Index& index, uint64_t goal);
  // Goes on with `request` until it is complete or there is a fault. It may return Pending().
  Status Read(const Index& index, const Cancelled& cancelled, ReadRequest* request);
  OperationRef awaited() const { return prefetcher_.awaited(); }

 private:
  Status Decompress(const Index& index, char* out, size_t room);

  const uint64_t file_size_;
  const LatencyEstimatorRef latency_;
  const uint64_t origin_;
  Prefetcher prefetcher_;
  std::optional<Decompressor> stream_;
  std::optional<Block> buffer_;
  uint64_t begin_ = origin_;
  uint64_t end_ = origin_;
  std::string fault_;
};

// Decompressing more than this to reach a record is worth avoiding at some cost.
inline constexpr uint64_t kLongSeekBytes = 16 << 20;

}  // namespace dataops

#endif  // CC_CORE_INDEX_STREAM_CURSOR_H_
