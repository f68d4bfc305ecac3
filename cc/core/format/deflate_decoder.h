// The Decoder for GZIP members and ZLIB streams. It can start at any deflate block of one.
#ifndef CC_CORE_FORMAT_DEFLATE_DECODER_H_
#define CC_CORE_FORMAT_DEFLATE_DECODER_H_

#include <memory>

#include "cc/core/format/decoder.h"

namespace dataops {

std::unique_ptr<Decoder> MakeDeflateDecoder(Compression compression, bool finds_points);

}  // namespace dataops

#endif  // CC_CORE_FORMAT_DEFLATE_DECODER_H_
