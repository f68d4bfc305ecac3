// The Decoder for Snappy, in two framings. Sizes take four bytes and are big-endian.
//   TensorFlow:  compressed size, block; compressed size, block; ...
//   Hadoop:      uncompressed size of a group, then the group's blocks as above; ...
#ifndef CC_CORE_FORMAT_SNAPPY_DECODER_H_
#define CC_CORE_FORMAT_SNAPPY_DECODER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "cc/core/format/decoder.h"

namespace dataops {

inline constexpr uint64_t kLongestUsualSnappyBlock = 64 << 20;

// Neither framing has a signature. This tells whether the sizes at the start of `bytes` agree with
// each other, for a first block of at most `longest` uncompressed bytes.
bool StartsSnappyMember(Compression framing, std::string_view bytes, uint64_t longest);

std::unique_ptr<Decoder> MakeSnappyDecoder(Compression framing, uint64_t max_record_bytes);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_SNAPPY_DECODER_H_
