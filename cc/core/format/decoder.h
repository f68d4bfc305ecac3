// The interface of each codec, which a Decompressor drives. A compressed file is a sequence of
// *members*, each of which can be decoded alone: GZIP members, ZLIB streams, zstd frames, or
// Snappy's blocks or groups of blocks.
#ifndef CC_CORE_FORMAT_DECODER_H_
#define CC_CORE_FORMAT_DECODER_H_

#include <cstddef>
#include <memory>
#include <string_view>

#include "cc/core/format/compression.h"
#include "cc/core/format/restart_point.h"

namespace dataops {

class Decoder {
 public:
  struct Progress {
    ptrdiff_t consumed = 0;  // Negative if it gives back input that it had read ahead.
    size_t produced = 0;
    bool paused = false;          // There may be more to do with the same input and room.
    bool at_point = false;        // It has paused at the point that it was asked to find.
    bool member_ended = false;    // Its checksum, if it has one, has been verified.
    const char* error = nullptr;  // Set if the data is invalid.
  };

  virtual ~Decoder() = default;

  virtual void StartMember() = 0;
  // Both sizes must be below 4 GiB.
  virtual Progress Decode(std::string_view in, char* out, size_t room) = 0;
  virtual size_t held() const = 0;  // Bytes of memory.

  // Only deflate has restart points inside a member.
  virtual void StartAt(const RestartPoint&) { StartMember(); }
  // Makes Decode pause at the next restart point.
  virtual void FindPoint() {}
  // Fills in all but the offsets, once Decode is at_point.
  virtual void Describe(RestartPoint*) const {}
  // Whether the bytes given so far differ from those that came before `point`, which lies here.
  virtual bool Contradicts(const RestartPoint&) const { return false; }
};

inline constexpr char kWrongChecksum[] = "incorrect data check";

struct DecoderOptions {
  uint64_t max_record_bytes;
  bool finds_points = false;
};

std::unique_ptr<Decoder> MakeDecoder(Compression compression, const DecoderOptions& options);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_DECODER_H_
