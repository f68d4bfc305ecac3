// Snappy in two framings. TensorFlow puts its packed size in front of each block. Hadoop also puts
// the unpacked size in front of each group of blocks. Sizes take four bytes, the highest first.
#ifndef CC_CORE_FORMAT_SNAPPY_DECODER_H_
#define CC_CORE_FORMAT_SNAPPY_DECODER_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "cc/core/format/decoder.h"

namespace dataops {

inline constexpr uint64_t kLongestUsualSnappyBlock = 64 << 20;

// Neither framing has a signature. This tells whether the sizes at the start of `bytes` agree with
// each other, for a first block of at most `longest` unpacked bytes.
bool StartsSnappyMember(Compression framing, std::string_view bytes, uint64_t longest);

std::unique_ptr<Decoder> MakeSnappyDecoder(Compression framing, uint64_t max_record_bytes);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_SNAPPY_DECODER_H_
